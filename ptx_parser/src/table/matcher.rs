//! Finds the opcodes that a text such as `ld.global.f32` can mean, or says why there are none.

use std::ops::Range;

use super::{Constraint, Form, Opcode, REPEATABLE, Slot};
use crate::wording::{alternatives, closest};

/// Why a text is no opcode.
pub(crate) struct Mismatch {
    /// The offending part of the text.
    pub range: Range<usize>,
    pub message: String,
    pub help: Option<String>,
}

/// How far a form got, from the worst fit to the best.
enum Failure<'a> {
    /// No free slot takes the first of these words.
    Unplaced(Vec<&'a str>),
    Missing(&'static Slot),
    /// The second word must come before the first.
    Misordered(&'a str, &'a str),
    Violated(&'static Constraint),
}

struct Attempt<'a> {
    opcode: Opcode,
    failure: Failure<'a>,
}

impl Attempt<'_> {
    fn rank(&self) -> (usize, isize) {
        let progress = match &self.failure {
            Failure::Unplaced(words) => -(words.len() as isize),
            Failure::Missing(_) => 0,
            Failure::Misordered(..) => 0,
            Failure::Violated(_) => 1,
        };
        (self.opcode.form().mnemonic.len(), progress)
    }
}

/// The opcodes written as `text`. They differ in the operands they take.
pub(crate) fn opcodes(text: &str) -> Result<Vec<Opcode>, Mismatch> {
    let mut found = Vec::new();
    let mut best: Option<Attempt> = None;
    for form in Form::all().iter().filter(|form| form.mnemonic.as_bytes().first() == text.as_bytes().first()) {
        let Some(modifiers) = modifiers_after(form, text) else { continue };
        if let Err(attempt) = try_form(form, modifiers, &mut found)
            && best.as_ref().is_none_or(|best| attempt.rank() > best.rank())
        {
            best = Some(attempt);
        }
    }
    match best {
        _ if !found.is_empty() => Ok(found),
        Some(attempt) => Err(explain(text, &attempt)),
        None => Err(unknown_instruction(text)),
    }
}

fn modifiers_after<'a>(form: &Form, text: &'a str) -> Option<&'a str> {
    text.strip_prefix(form.mnemonic).filter(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// Puts each modifier in the first free slot that accepts it.
fn try_form<'a>(form: &'static Form, modifiers: &'a str, found: &mut Vec<Opcode>) -> Result<(), Attempt<'a>> {
    let mut opcode = Opcode::new(form.index, &[]);
    let (mut placed, mut unplaced, mut misordered) = (Vec::new(), Vec::new(), None);
    for word in modifiers.split('.').skip(1) {
        let mut free = form.slots.iter().enumerate().filter(|&(index, _)| opcode.modifiers[index] == 0);
        match free.find_map(|(index, slot)| Some((index, slot.code(word)?))) {
            Some((index, code)) => {
                let overtaken = placed.iter().find(|&&(slot, earlier)| slot > index && !form.commutes(earlier, word));
                misordered = misordered.or(overtaken.map(|&(_, earlier)| Failure::Misordered(earlier, word)));
                opcode.modifiers[index] = code;
                placed.push((index, word));
            }
            None if REPEATABLE.contains(&word) && placed.iter().any(|&(_, earlier)| earlier == word) => {}
            None => unplaced.push(word),
        }
    }
    if !unplaced.is_empty() {
        return Err(Attempt { opcode, failure: Failure::Unplaced(unplaced) });
    } else if let Some(failure) = misordered {
        return Err(Attempt { opcode, failure });
    }

    let mut choices = vec![opcode];
    for (index, slot) in form.slots.iter().enumerate() {
        if slot.implied {
            let with = |mut opcode: Opcode, code| {
                opcode.modifiers[index] = code;
                opcode
            };
            choices = choices.iter().flat_map(|&base| slot.codes.iter().map(move |&code| with(base, code))).collect();
        } else if !slot.optional && opcode.modifiers[index] == 0 {
            return Err(Attempt { opcode, failure: Failure::Missing(slot) });
        }
    }

    let mut result = Ok(());
    for opcode in choices.into_iter().flat_map(Opcode::operand_choices) {
        match opcode.violation() {
            None => found.push(opcode),
            Some(constraint) => result = result.and(Err(Attempt { opcode, failure: Failure::Violated(constraint) })),
        }
    }
    result
}

fn explain(text: &str, Attempt { opcode, failure }: &Attempt) -> Mismatch {
    let mnemonic = opcode.form().mnemonic;
    let whole = |message| Mismatch { range: 0..text.len(), message, help: None };
    match failure {
        Failure::Unplaced(words) => unplaced(text, opcode, words[0]),
        Failure::Misordered(first, second) => whole(format!("`.{second}` must come before `.{first}`")),
        Failure::Missing(slot) => whole(format!("`{mnemonic}` needs {}", alternatives(slot.values()))),
        Failure::Violated(Constraint { holds, message: "" }) => whole(holds.explain(opcode)),
        Failure::Violated(constraint) => whole(constraint.message.to_owned()),
    }
}

fn unplaced(text: &str, opcode: &Opcode, word: &str) -> Mismatch {
    let form = opcode.form();
    let start = word.as_ptr().addr() - text.as_ptr().addr();
    let range = start - 1..start + word.len();
    let rival = form.slots.iter().rposition(|slot| slot.code(word).is_some()).and_then(|slot| opcode.word(slot));
    if let Some(rival) = rival {
        let problem = if rival == word { "is repeated".to_owned() } else { format!("conflicts with `.{rival}`") };
        return Mismatch { range, message: format!("`.{word}` {problem}"), help: None };
    }

    let free = || form.slots.iter().zip(opcode.modifiers).filter(|(slot, code)| *code == 0 && !slot.implied);
    let same_kind = free().find(|(slot, _)| slot.words.contains(&word)).map(|(slot, _)| slot);
    let siblings = Form::all().iter().filter(|other| other.mnemonic == form.mnemonic);
    let known: Vec<_> = siblings.flat_map(|form| form.slots).flat_map(Slot::values).collect();
    let allowed: Vec<_> = free().flat_map(|(slot, _)| slot.values()).collect();
    let help = match (same_kind, closest(word, known.iter().copied())) {
        (Some(slot), _) => format!("allowed here: {}", alternatives(slot.values())),
        (None, Some(guess)) if guess != word => format!("did you mean `.{guess}`?"),
        _ if allowed.is_empty() => format!("`{opcode}` takes no further modifier"),
        _ => format!("allowed here: {}", alternatives(allowed)),
    };
    let context = if known.contains(&word) { opcode.to_string() } else { form.mnemonic.to_owned() };
    Mismatch { range, message: format!("`{context}` does not take `.{word}`"), help: Some(help) }
}

fn unknown_instruction(text: &str) -> Mismatch {
    let root = |text: &'static str| text.split('.').next().unwrap_or(text);
    let first = text.split('.').next().unwrap_or(text);
    let mnemonics = || Form::all().iter().map(|form| form.mnemonic);
    let mut longer: Vec<_> = mnemonics().filter(|mnemonic| root(mnemonic) == first).collect();
    longer.dedup();
    let (length, help) = if longer.is_empty() {
        (first.len(), closest(first, mnemonics().map(root)).map(|guess| format!("did you mean `{guess}`?")))
    } else {
        (text.len(), Some(format!("there are `{}`", longer.join("`, `"))))
    };
    Mismatch { range: 0..length, message: format!("unknown instruction `{}`", &text[..length]), help }
}
