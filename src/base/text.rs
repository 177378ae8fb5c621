//! Small helpers for messages that quote users' text.

/// The candidate that `name` is most likely a slip for.
pub(crate) fn closest<'a>(
    name: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let name = name.to_lowercase();
    let allowed = name.chars().count().div_ceil(3);
    candidates
        .into_iter()
        .filter(|candidate| {
            candidate.len().abs_diff(name.len()) <= 4 * allowed && candidate.len() < 256
        })
        .map(|candidate| {
            (
                strsim::osa_distance(&name, &candidate.to_lowercase()),
                candidate,
            )
        })
        .filter(|&(distance, _)| distance <= allowed)
        .min_by_key(|&(distance, _)| distance)
        .map(|(_, candidate)| candidate)
}

/// Whether the first line of a list may be its header. A label may have such a name too, so only a
/// count can tell.
pub(crate) fn may_head_list(line: &str) -> bool {
    let words = [
        "label", "labels", "name", "names", "class", "classes", "category", "id", "object",
        "objects", "entity", "column", "0",
    ];
    line.to_lowercase()
        .rsplit(['_', ' ', '-'])
        .next()
        .is_some_and(|last| words.contains(&last))
}

/// A name as it is compared with those that it may be a misspelling of.
///
/// This is stricter than [`closest`], since it refuses data. Names that differ in a digit, a sign
/// or a letter that stands alone, as `model_a` and `model_b` do, are different names.
pub(crate) struct Spelling {
    letters: Vec<char>,
    marks: String,
    /// The letters that stand alone.
    initials: String,
}

impl Spelling {
    pub fn of(name: &str) -> Self {
        let chars: Vec<char> = name.chars().take(256).collect();
        let ends_word = |at: usize| {
            chars.get(at + 1).is_none_or(|next| {
                !chars[at].is_alphabetic()
                    || !next.is_alphabetic()
                    || chars[at].is_lowercase() && next.is_uppercase()
            })
        };
        let alone = (0..chars.len()).filter(|&at| {
            chars[at].is_alphabetic() && ends_word(at) && (at == 0 || ends_word(at - 1))
        });
        Self {
            letters: chars
                .iter()
                .filter(|c| c.is_alphabetic())
                .flat_map(|c| c.to_lowercase())
                .collect(),
            marks: chars
                .iter()
                .filter(|&&c| !c.is_alphabetic() && !"_- ./".contains(c))
                .collect(),
            initials: alone.flat_map(|at| chars[at].to_lowercase()).collect(),
        }
    }

    pub fn resembles(&self, other: &Self) -> bool {
        let (a, b) = (&self.letters, &other.letters);
        if self.marks != other.marks || a.len().abs_diff(b.len()) > 2 {
            return false;
        }
        let distance = || strsim::osa_distance(&String::from_iter(a), &String::from_iter(b));
        // Two replaced letters make another word more often than a slip: grandfather, grandmother.
        let replaced = a.len() == b.len() && a.iter().zip(b).filter(|(a, b)| a != b).count() == 2;
        let allowed = match a.len().max(b.len()) {
            ..3 => 0,
            9.. if !replaced => 2,
            _ => 1,
        };
        a == b || self.initials == other.initials && distance() <= allowed
    }
}

/// `text` with the characters that would steer a terminal written as escapes.
pub(crate) fn printable(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control()
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
        {
            out.extend(c.escape_default());
        } else {
            out.push(c);
        }
    }
    out
}

/// A count with its thousands separated: `3,375,000`.
pub(crate) fn thousands(count: u128) -> String {
    let digits = count.to_string();
    let mut out = String::new();
    for (place, digit) in digits.chars().enumerate() {
        if place > 0 && (digits.len() - place).is_multiple_of(3) {
            out.push(',');
        }
        out.push(digit);
    }
    out
}

/// A noun with a regular plural, in the form that suits `count` things.
pub(crate) fn plural(count: impl TryInto<u128>, noun: &str) -> String {
    let ending = if matches!(count.try_into(), Ok(1)) {
        ""
    } else {
        "s"
    };
    format!("{noun}{ending}")
}

/// A count with its noun, which must have a regular plural: `1 atom`, `3,000 atoms`.
pub(crate) fn counted(count: impl TryInto<u128>, noun: &str) -> String {
    let count = count.try_into().unwrap_or(0);
    format!("{} {}", thousands(count), plural(count, noun))
}

/// A large number to two figures: `8.0e9`. Smaller ones are given whole.
pub(crate) fn rough(count: f64) -> String {
    if count < 1e7 {
        thousands(count as u128)
    } else {
        format!("{count:.1e}")
    }
}

/// A length of time, in the largest unit that it has two of.
pub(crate) fn duration(seconds: f64) -> String {
    let units = [
        (31_557_600.0, "years"),
        (86_400.0, "days"),
        (3600.0, "hours"),
        (60.0, "minutes"),
    ];
    match units.into_iter().find(|&(unit, _)| seconds >= 2.0 * unit) {
        Some((unit, name)) => format!("{} {name}", rough((seconds / unit).round())),
        None if seconds < 2.0 => format!("{} s", figure(seconds)),
        None => format!("{seconds:.0} s"),
    }
}

/// A real number to four figures, without trailing zeros if it is whole.
pub(crate) fn figure(value: f64) -> String {
    match value.abs() {
        size if size < 1e7 && value.fract() == 0.0 => format!("{}", value + 0.0),
        size if size == f64::INFINITY => value.to_string(),
        // A probability that is not quite 1 must not look like it.
        _ if (0.99995..1.0).contains(&value) => ">0.9999".to_owned(),
        size if !(1e-3..1e7).contains(&size) => format!("{value:.2e}"),
        size => format!(
            "{value:.*}",
            (3 - size.log10().floor() as i32).max(0) as usize
        ),
    }
}

/// Both ends, or one figure if that says as much.
#[cfg(feature = "cli")]
pub(crate) fn range(ends: [f64; 2]) -> String {
    let [low, high] = ends.map(figure);
    if low == high || low.starts_with('>') && high == "1" {
        low
    } else {
        format!("{low} to {high}")
    }
}

/// The first few names, quoted: `` `a`, `b`, `c` and 7 more``.
pub(crate) fn listed(names: &[&str]) -> String {
    let mut shown: Vec<String> = names
        .iter()
        .take(4)
        .map(|name| format!("`{}`", printable(name)))
        .collect();
    if names.len() > shown.len() {
        shown[3] = format!("{} more", names.len() - 3);
    }
    match shown.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => shown.concat(),
    }
}

/// A probability, with enough figures to tell it from both 0 and 1.
#[cfg(feature = "cli")]
pub(crate) fn belief(probability: f64) -> String {
    match 1.0 - probability {
        _ if probability == 0.0 || probability == 1.0 => format!("{probability}"),
        _ if probability < 9.95e-4 => format!("{probability:.1e}"),
        doubt if doubt < 1e-5 => format!("1-{doubt:.0e}"),
        doubt if doubt < 1e-3 => format!("{probability:.5}"),
        _ => format!("{probability:.3}"),
    }
}

/// A share of 1 as a percentage, which is 0% or 100% only if it is exactly that.
pub(crate) fn percent(share: f64) -> String {
    match 100.0 * share {
        value if value == 0.0 || value == 100.0 => format!("{value}%"),
        value if value < 0.005 => "<0.01%".to_owned(),
        value if value > 99.995 => ">99.99%".to_owned(),
        value => format!("{value:.2}%"),
    }
}

/// A sum of probabilities, written like the counts that it stands beside.
#[cfg(feature = "cli")]
pub(crate) fn amount(value: f64) -> String {
    if (1e3..1e15).contains(&value) {
        thousands(value.round() as u128)
    } else {
        figure(value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_misspelling_is_told_from_another_name() {
        let alike = |a, b| Spelling::of(a).resembles(&Spelling::of(b));
        for (a, b) in [
            ("dog", "dgo"),
            ("dog", "Dogs"),
            ("is_a", "isa"),
            ("G", "g"),
            ("a1", "A_1"),
        ] {
            assert!(alike(a, b), "{a} and {b}");
        }
        assert!(alike("colleague", "colegue") && alike("model_a", "modle_a"));
        let others = [
            ("G", "x"),
            ("model_a", "model_b"),
            ("modelA", "modelB"),
            ("A>B", "A=B"),
            ("label1", "label2"),
        ];
        for (a, b) in others
            .into_iter()
            .chain([("father", "mother"), ("grandfather", "grandmother")])
        {
            assert!(!alike(a, b), "{a} and {b}");
        }
    }
}
