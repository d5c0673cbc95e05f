//! In the tuner's builds, a gate calls a candidate only when the run's environment says that it is its turn.

use crate::llvm::{Builder, Opcode, Value};
use crate::scaffold::control::{Count, When};
use crate::trials::{ORIGINAL_TURN, USUAL_TURN};

#[derive(Clone)]
pub struct Turn {
    pub variable: String,
    pub number: i64,
}

/// Whose turn it is, after the delay that the variable may ask for.
pub(super) fn current(builder: &Builder, variable: &str) -> Value {
    let (function, word, one) = (builder.function(), builder.context().int(64), builder.index(1));
    // Twice the turn and one more, so that zero stands for a variable that has not been read.
    let memory = function.add_record(c"polynest.turn", &[word.zero()]);
    let recall = || builder.load(word, memory, 8).make_volatile();

    let is_unread = When::begin(builder, builder.not(builder.differs(recall(), word.zero())));
    let text = builder.call_external(c"getenv", builder.context().pointer(), &[function.add_text(variable)]);
    let usual = function.add_text(&USUAL_TURN.to_string());
    let turn =
        builder.call_external(c"atol", word, &[builder.select(builder.differs(text, text.ty().zero()), text, usual)]);
    builder.store(builder.add(builder.add(turn, turn), one), memory, 8).make_volatile();
    is_unread.end(builder);

    let turn = builder.binary(Opcode::LLVMAShr, recall(), one);
    let delay = Count::begin(builder, turn, builder.index(ORIGINAL_TURN));
    recall();
    delay.end(builder);
    turn
}
