//! The interpreter against what NVIDIA's hardware computed. The devices are tested against the interpreter.

use differential::instructions::hardware::departures;

#[test]
fn the_interpreter_agrees_with_an_h200() {
    assert_eq!(departures(include_str!("h200.txt")), [""; 0]);
}

#[test]
fn a_wrong_result_is_noticed() {
    assert_eq!(departures("[Popc]\npopc.b32 000000\n"), ["popc.b32 000000"]);
}
