//! Encodes instructions. rspirv's own builder allocates for each one and searches its grammar for the opcode, which
//! would cost more than all the passes together.

use rspirv::spirv::{Op, Word};

/// A run of encoded instructions.
#[derive(Default)]
pub struct Section(pub Vec<Word>);

impl Section {
    pub fn push(&mut self, op: Op, operands: &[Word]) {
        self.push_parts(op, operands, &[]);
    }

    /// An instruction whose operands are `head` and then `tail`.
    #[inline]
    pub fn push_parts(&mut self, op: Op, head: &[Word], tail: &[Word]) {
        let count = 1 + head.len() + tail.len();
        debug_assert!(count <= usize::from(u16::MAX), "the passes keep {op:?} within the format's limit");
        self.0.push((count as Word) << 16 | op as Word);
        self.0.extend_from_slice(head);
        // Most are too short to be worth a call to `memcpy`.
        tail.iter().for_each(|&word| self.0.push(word));
    }
}

/// A literal string, with its terminating zero.
pub fn string(text: &str) -> Vec<Word> {
    let mut bytes = text.as_bytes().to_vec();
    bytes.resize(bytes.len() / 4 * 4 + 4, 0);
    bytes.as_chunks().0.iter().map(|&word| Word::from_le_bytes(word)).collect()
}
