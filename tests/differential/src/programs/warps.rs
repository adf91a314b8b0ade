//! Warp operations, and the ways in which a warp's threads diverge.

use super::generator::{Company, FULL, Generator, Scope};
use crate::tree::Statement;

/// Operations whose results are defined for any company. `MASK` stands for its member mask.
const COLLECTIVES: [&str; 7] = [
    "vote.sync.<all/any/uni>.pred #P, </!>$P, MASK;",
    "vote.sync.ballot.b32 #R, </!>$P, MASK;",
    "redux.sync.<add.u32/min.s32/max.s32/min.u32/max.u32/and.b32/or.b32/xor.b32> #R, $R, MASK;",
    "and.b32 %t0, $R, <1/3/0x80000001>; match.any.sync.b32 #R, %t0, MASK;",
    "and.b64 %w0, $D, 0x100000001; match.any.sync.b64 #R, %w0, MASK;",
    "selp.b32 %t0, %same, 5, $P; match.all.sync.b32 #R|#P, <%t0/%same>, MASK;",
    // Which lane is elected is open, but it is the one that is told so.
    "elect.sync %t2|%q1, MASK; vote.sync.ballot.b32 %t3, %q1, MASK; shr.u32 #R, %t3, %t2;",
];

/// How a tree's leaf gets into `%t2`, and its step. The floats stay finite, and their sums depend on the order.
const TREE_STEPS: [(&str, &str); 6] = [
    ("mov.b32 %t2, $R;", "add.u32"),
    ("mov.b32 %t2, $R;", "max.s32"),
    ("or.b32 %t2, $R, 1;", "mul.lo.u32"),
    ("cvt.rn.f32.s32 %t2, $R;", "add.rn.f32"),
    ("cvt.rn.f32.s32 %t2, $R;", "max.f32"),
    ("and.b32 %t2, $R, 0xbbffbbff;", "add.rn.f16x2"),
];

impl Generator {
    pub fn collective(&mut self, scope: &Scope) -> Statement {
        let mask = scope.mask();
        let template = match self.random.u8(..10) {
            0 if self.irregular => format!(
                "{} vote.sync.ballot.b32 %t3, %q0, {mask}; @%q0 redux.sync.add.u32 #R, $R, %t3;",
                self.any_condition()
            ),
            // Which threads are active is open, but they include this one and can vote.
            1 => "activemask.b32 %t3; setp.eq.u32 %q0, %lane, %lane; vote.sync.ballot.b32 %t2, %q0, %t3;
                  xor.b32 %t2, %t2, %t3; bfe.u32 %t3, %t3, %lane, 1; add.u32 #R, %t2, %t3;"
                .to_owned(),
            2 => format!(
                "vote.sync.ballot.b32 %t2, $P, {mask}; mov.u32 %t3, %lanemask_<lt/le/gt/ge/eq>; and.b32 #R, %t2, %t3;"
            ),
            _ => self.pick(&COLLECTIVES).replace("MASK", mask),
        };
        self.simple(&template)
    }

    /// The result is kept only if the source lane took part.
    pub fn shuffle(&mut self, scope: &Scope) -> Statement {
        let mask = scope.mask();
        let segment = self.pick(&[0, 0, 0, 16, 24, 28, 30, 5]);
        let (mode, source) = self.pick(&[
            ("up", "sub.u32 %t1, %lane, %t1;".to_owned()),
            ("down", "add.u32 %t1, %lane, %t1;".to_owned()),
            ("bfly", "xor.b32 %t1, %lane, %t1;".to_owned()),
            ("idx", format!("lop3.b32 %t1, {segment}, %lane, %t1, 0xca;")),
        ]);
        let clamp = if self.random.u8(..6) == 0 { self.random.u32(..32) } else { 31 * u32::from(mode != "up") };
        let lanes = format!("mov.b32 %t0, <$R/%lane/0/1/2/3/8/16/31>; shfl.sync.{mode}.b32");
        let operands = format!("$R, %t0, {:#x}, {mask};", segment << 8 | clamp);
        if mask == FULL && !self.exits && self.threads.is_multiple_of(32) {
            return self.simple(&format!("{lanes} #R</|#P>, {operands}"));
        }
        let live = live_lanes(mask);
        self.simple(&format!(
            "{live} {lanes} %t2|%q0, {operands} and.b32 %t1, %t0, 31; {source} shr.u32 %t1, %t3, %t1;
             and.b32 %t1, %t1, 1; setp.ne.or.u32 %q0, %t1, 0, !%q0; @%q0 mov.b32 #R, %t2;"
        ))
    }

    /// Combines a number over lanes by a tree of shuffles, in warps that have all their lanes. After `shfl.down` every
    /// lane has a result, but often only the first keeps it.
    pub fn tree(&mut self, scope: &Scope) -> Statement {
        let (start, step) = self.pick(&TREE_STEPS);
        let mut distances = [16, 8, 4, 2, 1];
        if self.random.bool() {
            self.random.shuffle(&mut distances);
        }
        let (mode, segment) =
            self.pick(&[("bfly", 0), ("bfly", 0), ("bfly", 24), ("down", 0), ("down", 0), ("down", 16)]);
        let steps = distances[self.pick(&[0, 0, 0, 1, 2])..].iter().filter(|&distance| distance & segment == 0);
        let steps = String::from_iter(steps.map(|distance| {
            format!(
                "shfl.sync.{mode}.b32 %t1, %t2, {distance}, {:#x}, {FULL}; {step} %t2, %t2, %t1;",
                segment << 8 | 31
            )
        }));
        let (live, end) = (live_lanes(scope.mask()), self.label());
        self.simple(&format!(
            "{live} setp.ne.u32 %q0, %t3, {FULL}; @%q0 bra {end}; {start} {steps}
             </setp.ne.u32 %q0, %lane, 0; @%q0 bra {end};> mov.b32 #R, %t2; {end}: "
        ))
    }

    /// Passes words between the company's lanes through shared memory.
    pub fn warp_exchange(&mut self, scope: &Scope) -> Statement {
        let mask = scope.mask();
        let live = live_lanes(mask);
        self.simple(&format!(
            "{live} mov.u32 %t0, notes; mad.lo.u32 %t0, %thread, 4, %t0; st.shared.u32 [%t0], $R; bar.warp.sync {mask};
             add.u32 %t1, %lane, <1/2/7/16/$R>; and.b32 %t1, %t1, 31; bfe.u32 %t2, %t3, %t1, 1; setp.ne.u32 %q0, %t2, 0;
             sub.u32 %t1, %t1, %lane; mad.lo.u32 %t0, %t1, 4, %t0; @%q0 ld.shared.u32 #R, [%t0]; bar.warp.sync {mask};"
        ))
    }

    /// Divides the company into groups that then go their own ways: warps, tiles, lanes with equal keys, or threads.
    pub fn split(&mut self, scope: &Scope) -> Statement {
        let (outer, mask, key) = (scope.mask(), self.temporary(), self.temporary());
        let groups = Company::Lanes(mask.clone());
        let (setup, company) = match self.random.u8(..if self.irregular { 6 } else { 3 }) {
            0 => (format!("mov.u32 {key}, $R;"), Company::Alone),
            1 | 2 => (format!("mov.u32 {key}, %warp;"), Company::Lanes(outer.to_owned())),
            3 | 4 => {
                let width: u32 = self.pick(&[2, 4, 8, 16]);
                let (tile, shift) = ((1u32 << width) - 1, width.ilog2());
                let within = if outer == FULL { String::new() } else { format!("and.b32 {mask}, {mask}, {outer};") };
                let first = format!("shr.u32 {key}, %lane, {shift}; shl.b32 %t0, {key}, {shift};");
                (format!("{first} shl.b32 {mask}, {tile}, %t0; {within}"), groups)
            }
            _ => (format!("and.b32 {key}, $R, 3; match.any.sync.b32 {mask}, {key}, {outer};"), groups),
        };
        let inner = scope.narrowed(company).agreeing(&key);
        let divergence = self.pick(&[Self::branch, Self::branch, Self::repeat, Self::repeat, Self::tangle]);
        let body = vec![divergence(self, &inner)];
        self.compound(&(setup + "BODY"), vec![body])
    }

    /// A divergent branch whose arms know their own members, from a ballot or as a constant.
    pub fn ballot_branch(&mut self, scope: &Scope) -> Statement {
        let outer = scope.mask();
        let lanes = |mask: &str| scope.narrowed(Company::Lanes(mask.to_owned()));
        if outer == FULL && self.random.bool() {
            let count = self.random.u32(1..32);
            let (mask, condition) = match self.random.bool() {
                true => ((1 << count) - 1, format!("setp.lt.u32 %q0, %lane, {count};")),
                false => {
                    let mask = self.random.u32(..);
                    (mask, format!("bfe.u32 %t0, {mask:#x}, %lane, 1; setp.ne.u32 %q0, %t0, 0;"))
                }
            };
            return self.arms(&condition, &lanes(&format!("{mask:#x}")), &lanes(&format!("{:#x}", !mask)));
        }
        let (taken, other, condition) = (self.temporary(), self.temporary(), self.any_condition());
        let ballots = format!("vote.sync.ballot.b32 {taken}, %q0, {outer}; xor.b32 {other}, {taken}, {outer};");
        self.arms(&(condition + &ballots), &lanes(&taken), &lanes(&other))
    }

    /// A loop that threads leave one by one, while the rest renew their mask.
    pub fn ballot_loop(&mut self, scope: &Scope) -> Statement {
        let (counter, mask, top, end) = (self.temporary(), self.temporary(), self.label(), self.label());
        let body = self.body(&scope.narrowed(Company::Lanes(mask.clone())));
        let template = format!(
            "and.b32 {counter}, <$R/%lane>, 3; mov.u32 {mask}, {}; {top}: setp.ne.u32 %q0, {counter}, 0;
             vote.sync.ballot.b32 {mask}, %q0, {mask}; @!%q0 bra {end}; BODY sub.u32 {counter}, {counter}, 1; bra {top}; {end}: ",
            scope.mask()
        );
        self.compound(&template, vec![body])
    }

    /// The company meets at two equal instructions in the two arms of a branch, which sm_70 and later allow.
    pub fn both_arms(&mut self, scope: &Scope) -> Statement {
        let mask = scope.mask();
        let mut meetings =
            vec![format!("vote.sync.ballot.b32 $R, $P, {mask};"), format!("redux.sync.add.u32 $R, $R, {mask};")];
        if mask == FULL && !self.exits && self.threads.is_multiple_of(32) {
            meetings.push(format!("shfl.sync.bfly.b32 $R, $R, <1/5/16>, 31, {mask};"));
        }
        if scope.company == Company::Block {
            meetings.push("barrier.sync 0;".to_owned());
        }
        let (meeting, condition, otherwise, end) =
            (self.pick(&meetings), self.any_condition(), self.label(), self.label());
        let bodies = [(); 2].map(|()| self.body(&scope.narrowed(Company::Alone)));
        let template =
            format!("{condition} @%q0 bra {otherwise}; BODY {meeting} bra {end}; {otherwise}: {meeting} BODY {end}: ");
        self.compound(&template, bodies.into())
    }
}

/// Sets `%t3` to the members of `mask` that exist and have not exited.
fn live_lanes(mask: &str) -> String {
    format!("setp.lt.u32 %q0, %lane, 32; vote.sync.ballot.b32 %t3, %q0, {mask};")
}

#[test]
fn the_ordinary_run_tries_each_strategy_without_subgroups() {
    use ptx::manifest::Strategy::{Exchange, Resumable};

    let strategies = Vec::from_iter(super::ORDINARY_RUN.chain(super::EXCHANGING_SEEDS).map(|seed| {
        let case = super::Program::new(super::Kind::Warps, seed).case();
        let options = ptx::Options { block: Some(case.launch.block), ..ptx::Options::default() };
        ptx::translate(case.ptx.as_str(), &options).unwrap().manifest.kernels[0].strategy
    }));
    for wanted in [Exchange, Resumable] {
        let count = strategies.iter().filter(|&&strategy| strategy == wanted).count();
        assert!(count >= 8, "only {count} programs get {wanted:?}");
    }
}
