//! Reads the text that the printer writes, so that a pass can be tested alone.

use std::fmt::Debug;

use rustc_hash::FxHashSet;
use winnow::ascii::{Uint, dec_uint, multispace1, till_line_ending};
use winnow::combinator::{alt, delimited, eof, not, opt, peek, preceded, repeat, separated, seq, terminated};
use winnow::token::take_till;
use winnow::{ModalParser, Parser};

use super::syntax::{Attribute, Error, Input, Names, Parsed, constant, expect, first_word, flag, handle_named, word};
use super::{
    Block, BlockData, Edge, Flow, Function, FunctionId, Inst, Op, Origin, Program, Routine, SharedVariable, Slot,
    Space, Terminator, Type, Value, Window,
};
use crate::util::{Entity, Table};

/// Text that is no program.
#[derive(Debug, thiserror::Error)]
#[error("line {line}: expected {expected} at `{found}`")]
pub struct ParseError {
    line: usize,
    expected: &'static str,
    found: String,
}

impl Program {
    /// Reads a program that may call `routines`. Values and blocks keep their numbers, and `//` starts a line of
    /// comment. Every name is declared, but the rest is for [`Self::verify`] to check.
    pub fn parse(text: &str, routines: &[&'static Routine]) -> Result<Self, ParseError> {
        let state = Names { routines, global: declarations(text.lines()), local: FxHashSet::default() };
        program.parse(Input { input: text, state }).map_err(|error| {
            let (read, unread) = text.split_at(error.offset());
            ParseError {
                line: read.matches('\n').count() + 1,
                expected: error.inner().context().next().unwrap_or(&"a declaration"),
                found: unread.lines().next().unwrap_or_default().to_owned(),
            }
        })
    }
}

/// The words that start a line or stand before a colon. Knowing them ahead allows forward references.
fn declarations<'a>(lines: impl Iterator<Item = &'a str>) -> FxHashSet<&'a str> {
    let code = lines.map(str::trim_start).filter(|line| !line.starts_with("//"));
    code.flat_map(|line| line.split([' ', '(']).filter_map(|word| word.strip_suffix(':')).chain([first_word(line)]))
        .collect()
}

fn blank(input: &mut Input) -> Parsed<()> {
    repeat(0.., alt((multispace1, preceded("//", till_line_ending)))).parse_next(input)
}

fn end_of_line(input: &mut Input) -> Parsed<()> {
    (expect("the end of the line", alt(("\n", eof))), blank).void().parse_next(input)
}

fn program(input: &mut Input) -> Parsed<Program> {
    let mut program = preceded(blank, settings).parse_next(input)?;
    program.shared = table(input, terminated(shared_variable, end_of_line))?;
    program.windows = table(input, terminated(window, end_of_line))?;
    expect("the kernel, `f0: `", peek("f0: ")).parse_next(input)?;
    program.functions = table(input, function)?;
    Ok(program)
}

fn settings(input: &mut Input) -> Parsed<Program> {
    let mut program = Program::blank();
    while opt(peek((word, " = "))).parse_next(input)?.is_some() {
        let setting = (word, preceded(" = ", till_line_ending)).verify_map(|(name, value)| program.set(name, value));
        terminated(expect("a setting and its value", setting), end_of_line).parse_next(input)?;
    }
    Ok(program)
}

/// Items after their names, which count from zero.
fn table<'a, K: Entity + Debug, V>(
    input: &mut Input<'a>,
    mut item: impl ModalParser<Input<'a>, V, Error>,
) -> Parsed<Table<K, V>> {
    let mut table = Table::default();
    while opt(format!("{:?}: ", K::new(table.len())).as_str()).parse_next(input)?.is_some() {
        table.push(item.parse_next(input)?);
    }
    Ok(table)
}

fn bytes<N: Uint>(input: &mut Input) -> Parsed<N> {
    expect("`N bytes`", terminated(dec_uint, " bytes")).parse_next(input)
}

fn align(input: &mut Input) -> Parsed<u32> {
    expect("`, align N`", preceded(", align ", dec_uint)).parse_next(input)
}

fn shared_variable(input: &mut Input) -> Parsed<SharedVariable> {
    seq!(SharedVariable { size: alt(("dynamic".value(None), bytes.map(Some))), align: align }).parse_next(input)
}

fn window(input: &mut Input) -> Parsed<Window> {
    let mut space = expect("a space", terminated(Space::parse, ", "));
    seq!(Window { space: space, size: bytes, align: align }).parse_next(input)
}

fn slot(input: &mut Input) -> Parsed<Slot> {
    seq!(Slot { size: bytes, align: align, argument: opt(preceded(", argument ", dec_uint)) }).parse_next(input)
}

fn function(input: &mut Input) -> Parsed<Function> {
    let signature = (take_till(1.., [' ', '\n']), preceded(" -> ", Type::parse), flag(" outlined"));
    let (name, result, outlined) = terminated(expect("`NAME -> TYPE`", signature), end_of_line).parse_next(input)?;
    let mut function = Function::new(name, &[], result);
    function.outlined = outlined;

    let body = input.input.lines();
    input.state.local = declarations(body.take_while(|line| handle_named::<FunctionId>(first_word(line)).is_none()));
    let declared = input.state.local.iter().copied();
    let pending = Inst { op: Op::Pending {}, ty: Type::VOID, origin: Origin::default() };
    function.insts = Table::filled(count::<Value>(declared.clone()), pending);
    function.blocks = Table::filled(count::<Block>(declared), BlockData::default());
    function.slots = table(input, terminated(slot, end_of_line))?;

    expect("the entry, `b0`", peek(word.verify(|name: &str| name == "b0"))).parse_next(input)?;
    let mut seen = FxHashSet::default();
    while input.starts_with('b') {
        let id = expect("a new block", Block::parse.verify(|&id| seen.insert(id))).parse_next(input)?;
        function[id] = block(input, &mut function)?;
    }
    Ok(function)
}

/// The length of a table that has a place for each of the names.
fn count<'a, K: Entity + Debug>(names: impl Iterator<Item = &'a str>) -> usize {
    names.filter_map(handle_named::<K>).map(|handle| handle.index() + 1).max().unwrap_or(0)
}

/// `(a, b)`, or nothing for no items.
fn parenthesised<'a, T>(item: impl ModalParser<Input<'a>, T, Error>) -> impl ModalParser<Input<'a>, Vec<T>, Error> {
    opt(delimited("(", separated(1.., item, ", "), expect("`)`", ")"))).map(Option::unwrap_or_default)
}

fn typed_value(input: &mut Input) -> Parsed<(Value, Type)> {
    (Value::parse, preceded(expect("`: `", ": "), Type::parse)).parse_next(input)
}

fn block(input: &mut Input, function: &mut Function) -> Parsed<BlockData> {
    let mut data = BlockData::default();
    for (param, ty) in parenthesised(typed_value).parse_next(input)? {
        (function[param].op, function[param].ty) = (Op::Param {}, ty);
        data.params.push(param);
    }
    data.rolled = delimited(expect("`:`", ":"), flag(" rolled"), end_of_line).parse_next(input)?;
    loop {
        if let Some(flow) = opt(Flow::parse).parse_next(input)? {
            data.terminator = terminator(input, function, flow)?;
            return Ok(data);
        }
        data.insts.push(instruction(input, function)?);
    }
}

fn instruction(input: &mut Input, function: &mut Function) -> Parsed<Value> {
    let named = opt(delimited(peek("v"), typed_value, expect("` = `", " = "))).parse_next(input)?;
    let (value, ty) = named.unwrap_or_else(|| (function.add_value(Op::Pending {}, Type::VOID), Type::VOID));
    let mut op = Op::parse_name(input)?;

    let mut fixed = 0;
    op.visit(&[], |_| fixed += 1);
    let has_list = op.list_mut().is_some();
    let operands = opt(preceded(" ", separated(1.., operand(function, ty), ", ")))
        .map(Option::unwrap_or_default)
        .verify(|operands: &Vec<_>| operands.len() == fixed || has_list && operands.len() > fixed);
    let operands: Vec<_> =
        terminated(expect("as many operands as it takes", operands), end_of_line).parse_next(input)?;
    if let Some(list) = op.list_mut() {
        *list = function.list(&operands[fixed..]);
    }
    (function[value].op, function[value].ty) = (op, ty);
    function.set_operands(value, operands.into_iter());
    Ok(value)
}

fn terminator(input: &mut Input, function: &mut Function, flow: Flow) -> Parsed<Terminator> {
    let operand = opt(preceded((" ", not("b")), operand(function, Type::VOID))).parse_next(input)?;
    let edge = (Block::parse, parenthesised(self::operand(function, Type::VOID)));
    let edge = preceded((opt(","), " "), edge).map(|(target, arguments)| Edge::new(target, arguments));
    let edges: Vec<_> = terminated(repeat(0.., edge), end_of_line).parse_next(input)?;
    Ok(Terminator { flow, operand, edges: edges.into() })
}

fn operand<'a>(function: &mut Function, result: Type) -> impl ModalParser<Input<'a>, Value, Error> {
    let constant = constant(result).map(|(ty, bits)| function.constant(ty, bits));
    expect("an operand", alt((preceded(peek("v"), Value::parse), constant)))
}
