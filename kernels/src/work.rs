//! How a benchmark's hot code is known in a compiler's output.

/// What is measured of a kernel.
#[derive(Clone, Copy)]
pub enum Hot {
    /// One iteration of the source's loop, which has this much of an event. That tells how far the loop is unrolled.
    Loop(Event, usize),
    /// The whole kernel, for a thread that meets these events in this order. Its loops have a fixed length, if any.
    Kernel(&'static [(Event, usize)]),
}

/// A sign of the source's work that every compiler leaves.
#[derive(Clone, Copy)]
pub enum Event {
    /// Of global memory, for each thread.
    BytesLoaded,
    BytesStored,
    SharedStores,
    Barriers,
    /// Instructions with any of these in their text.
    Mentions(&'static [&'static str]),
}
