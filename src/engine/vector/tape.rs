//! A circuit as instructions over few slots, so that its working set stays in the cache.

use crate::logic::{Circuit, Decision};

/// Fields other than `leaf` are slots. `soft` and `crisp` say which of the two values some output
/// depends on.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Op {
    Load {
        leaf: u32,
        belief: u32,
        disbelief: u32,
        soft: bool,
        crisp: bool,
    },
    Gate {
        out: u32,
        belief: u32,
        disbelief: u32,
        high: u32,
        low: u32,
        soft: bool,
        crisp: bool,
    },
}

/// Slots 0 and 1 hold those numbers.
#[derive(Clone, Debug)]
pub(crate) struct Tape {
    pub ops: Vec<Op>,
    pub slots: usize,
    pub outputs: Vec<u32>,
}

impl Tape {
    /// `wanted` says for each of the circuit's outputs whether its soft and its crisp value are
    /// read. Unless `reuse`, every value keeps its slot to the end, as a backward pass needs.
    pub fn new(circuit: &Circuit, wanted: &[(bool, bool)], reuse: bool) -> Self {
        let values = Values::new(circuit);
        let (needs, mut last_use) = values.liveness(wanted);
        let Values {
            gates,
            outputs,
            first_gate,
        } = values;
        let count = needs.len();

        let mut builder = Builder {
            tape: Self {
                ops: Vec::new(),
                slots: 2,
                outputs: Vec::new(),
            },
            places: (0..count)
                .map(|slot| (slot < 2).then_some(slot as u32))
                .collect(),
            free: Vec::new(),
            needs: &needs,
            first_gate,
        };

        for (index, &gate) in gates.iter().enumerate() {
            let (soft, crisp) = needs[first_gate + index];
            if !soft && !crisp {
                continue;
            }

            let [belief, disbelief, high, low] = gate.map(|input| builder.place(input));
            let out = builder.take();
            builder.places[first_gate + index] = Some(out);
            builder.tape.ops.push(Op::Gate {
                out,
                belief,
                disbelief,
                high,
                low,
                soft,
                crisp,
            });

            // The inputs are freed only now, so that a gate never writes over one of its own.
            for input in gate.into_iter().filter(|&input| reuse && input >= 2) {
                if last_use[input].take_if(|last| *last == index).is_some() {
                    builder.free.extend(builder.places[input]);
                }
            }
        }

        let outputs = outputs.iter().zip(wanted);
        builder.tape.outputs = outputs
            .map(|(&output, want)| {
                if want.0 | want.1 {
                    builder.place(output)
                } else {
                    0
                }
            })
            .collect();
        builder.tape
    }
}

/// A circuit's values, numbered: 0 and 1, then each leaf's belief and disbelief, then the gates.
struct Values {
    /// The belief, the disbelief, and the two branches that they weigh.
    gates: Vec<[usize; 4]>,
    outputs: Vec<usize>,
    first_gate: usize,
}

impl Values {
    fn new(circuit: &Circuit) -> Self {
        let first_gate = circuit.nodes[2..]
            .iter()
            .map(|node| 2 * node.var as usize + 4)
            .max()
            .unwrap_or(2);
        let mut gates = Vec::new();
        let mut numbers = vec![0, 1];
        for &Decision { var, next } in &circuit.nodes[2..] {
            let belief = 2 * var as usize + 2;
            numbers.push(match next.map(|node| numbers[node as usize]) {
                [0, 1] => belief,
                [1, 0] => belief + 1,
                [low, high] => {
                    gates.push([belief, belief + 1, high, low]);
                    first_gate + gates.len() - 1
                }
            });
        }
        Self {
            gates,
            outputs: circuit
                .roots
                .iter()
                .map(|&root| numbers[root as usize])
                .collect(),
            first_gate,
        }
    }

    /// By value: whether its soft and its crisp form are needed, and the last gate that reads it.
    fn liveness(&self, wanted: &[(bool, bool)]) -> (Vec<(bool, bool)>, Vec<Option<usize>>) {
        // An output is read after every gate.
        let end = self.gates.len();
        let mut needs = vec![(false, false); self.first_gate + end];
        let mut last_use = vec![None; needs.len()];
        let either = |a: (bool, bool), b: (bool, bool)| (a.0 | b.0, a.1 | b.1);

        for (&output, &want) in self.outputs.iter().zip(wanted) {
            needs[output] = either(needs[output], want);
            last_use[output] = Some(end);
        }
        for (index, &gate) in self.gates.iter().enumerate().rev() {
            let need = needs[self.first_gate + index];
            for input in gate.into_iter().filter(|_| need != (false, false)) {
                needs[input] = either(needs[input], need);
                last_use[input] = last_use[input].or(Some(index));
            }
        }
        (needs, last_use)
    }
}

struct Builder<'a> {
    tape: Tape,
    /// Where each of the circuit's slots is held, once it has been computed.
    places: Vec<Option<u32>>,
    free: Vec<u32>,
    needs: &'a [(bool, bool)],
    first_gate: usize,
}

impl Builder<'_> {
    fn take(&mut self) -> u32 {
        self.free.pop().unwrap_or_else(|| {
            self.tape.slots += 1;
            self.tape.slots as u32 - 1
        })
    }

    /// A leaf is loaded just before its first use.
    fn place(&mut self, slot: usize) -> u32 {
        if let Some(place) = self.places[slot] {
            return place;
        }
        debug_assert!(slot < self.first_gate);
        let pair = slot & !1;
        let belief = self.take();
        let disbelief = self.take();
        (self.places[pair], self.places[pair + 1]) = (Some(belief), Some(disbelief));
        let (a, b) = (self.needs[pair], self.needs[pair + 1]);
        let leaf = pair as u32 / 2 - 1;
        self.tape.ops.push(Op::Load {
            leaf,
            belief,
            disbelief,
            soft: a.0 | b.0,
            crisp: a.1 | b.1,
        });
        if slot == pair { belief } else { disbelief }
    }
}
