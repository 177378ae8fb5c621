//! Scores a decoder of one's own: `cargo run --example own_decoder`.
//!
//! The decoder says that one object is greater than another from their embeddings. A term that
//! turns with the pair makes it cyclic, and the check shows how much of that term the order can
//! bear.

use congruo::{Belief, CheckOptions, SoftStructure, Theory, check};

struct Comparator {
    embeddings: Vec<[f64; 2]>,
    twist: f64,
}

impl SoftStructure for Comparator {
    fn size(&self, _sort: &str) -> usize {
        self.embeddings.len()
    }

    fn belief(&self, _relation: &str, objects: &[usize]) -> Belief {
        let (a, b) = (self.embeddings[objects[0]], self.embeddings[objects[1]]);
        Belief::from_logit(20.0 * (a[0] - b[0] + self.twist * (a[0] * b[1] - a[1] * b[0])) - 3.0)
    }
}

fn main() -> congruo::Result<()> {
    let theory = Theory::parse("relation greater/2  greater is transitive, asymmetric")?;
    let embeddings: Vec<[f64; 2]> = (0..300)
        .map(f64::from)
        .map(|n| [n.sin(), (1.7 * n).cos()])
        .collect();
    for twist in [0.0, 1.0, 2.0, 4.0] {
        let report = check(
            &theory,
            &Comparator {
                embeddings: embeddings.clone(),
                twist,
            },
            &CheckOptions::default(),
        )?;
        let transitive = &report.sentences[0];
        println!(
            "twist {twist}: loss {:.4}, {} of {} triples violated",
            report.loss, transitive.violations, transitive.groundings
        );
    }
    Ok(())
}
