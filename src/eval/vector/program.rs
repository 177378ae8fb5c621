//! A circuit as instructions over few slots, so that its working set stays in the cache.

use crate::logic::{Circuit, Gate};

/// Fields other than `leaf` are slots. `soft` and `crisp` say which of the two values some output depends on.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Op {
    Load { leaf: u32, belief: u32, disbelief: u32, soft: bool, crisp: bool },
    Gate { out: u32, belief: u32, disbelief: u32, high: u32, low: u32, soft: bool, crisp: bool },
}

/// Slots 0 and 1 hold those numbers.
#[derive(Clone, Debug)]
pub(crate) struct Program {
    pub ops: Vec<Op>,
    pub slots: usize,
    pub outputs: Vec<u32>,
}

impl Program {
    /// `wanted` says for each of the circuit's outputs whether its soft and its crisp value are read. Unless `reuse`,
    /// every value keeps its slot to the end, as a backward pass needs.
    pub fn new(circuit: &Circuit, wanted: &[(bool, bool)], reuse: bool) -> Self {
        const KEPT: usize = usize::MAX;
        let first_gate = Circuit::slot(circuit.vars);
        let inputs = |gate: &Gate| [gate.belief, gate.belief + 1, gate.high, gate.low].map(|slot| slot as usize);
        let mut needs = vec![(false, false); circuit.slots()];
        let mut last_use = vec![None; circuit.slots()];
        let either = |a: (bool, bool), b: (bool, bool)| (a.0 | b.0, a.1 | b.1);
        for (&output, &want) in circuit.outputs.iter().zip(wanted) {
            needs[output as usize] = either(needs[output as usize], want);
            last_use[output as usize] = Some(KEPT);
        }
        for (index, gate) in circuit.gates.iter().enumerate().rev() {
            let need = needs[first_gate + index];
            for input in inputs(gate).into_iter().filter(|_| need != (false, false)) {
                needs[input] = either(needs[input], need);
                last_use[input] = last_use[input].or(Some(index));
            }
        }
        let mut builder = Builder {
            program: Self { ops: Vec::new(), slots: 2, outputs: Vec::new() },
            places: (0..circuit.slots()).map(|slot| (slot < 2).then_some(slot as u32)).collect(),
            free: Vec::new(),
            needs: &needs,
            first_gate,
        };
        for (index, gate) in circuit.gates.iter().enumerate() {
            let (soft, crisp) = needs[first_gate + index];
            if !soft && !crisp {
                continue;
            }
            let [belief, disbelief, high, low] = inputs(gate).map(|input| builder.place(input));
            let out = builder.take();
            builder.places[first_gate + index] = Some(out);
            builder.program.ops.push(Op::Gate { out, belief, disbelief, high, low, soft, crisp });
            for input in inputs(gate).into_iter().filter(|&input| reuse && input >= 2) {
                if last_use[input].take_if(|last| *last == index).is_some() {
                    builder.free.extend(builder.places[input]);
                }
            }
        }
        let outputs = circuit.outputs.iter().zip(wanted);
        builder.program.outputs =
            outputs.map(|(&output, want)| if want.0 | want.1 { builder.place(output as usize) } else { 0 }).collect();
        builder.program
    }
}

struct Builder<'a> {
    program: Program,
    /// Where each of the circuit's slots is held, once it has been computed.
    places: Vec<Option<u32>>,
    free: Vec<u32>,
    needs: &'a [(bool, bool)],
    first_gate: usize,
}

impl Builder<'_> {
    fn take(&mut self) -> u32 {
        self.free.pop().unwrap_or_else(|| {
            self.program.slots += 1;
            self.program.slots as u32 - 1
        })
    }

    /// A leaf is loaded just before its first use.
    fn place(&mut self, slot: usize) -> u32 {
        if let Some(place) = self.places[slot] {
            return place;
        }
        debug_assert!(slot < self.first_gate);
        let pair = slot & !1;
        let (belief, disbelief) = (self.take(), self.take());
        (self.places[pair], self.places[pair + 1]) = (Some(belief), Some(disbelief));
        let (a, b) = (self.needs[pair], self.needs[pair + 1]);
        let leaf = pair as u32 / 2 - 1;
        self.program.ops.push(Op::Load { leaf, belief, disbelief, soft: a.0 | b.0, crisp: a.1 | b.1 });
        if slot == pair { belief } else { disbelief }
    }
}
