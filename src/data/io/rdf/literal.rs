//! The value of an RDF literal, which may be written in many ways.

const XSD: &str = "http://www.w3.org/2001/XMLSchema#";

/// XML Schema's `decimal`, and the types that restrict it.
const DECIMALS: [&str; 14] = [
    "decimal",
    "integer",
    "long",
    "int",
    "short",
    "byte",
    "nonNegativeInteger",
    "positiveInteger",
    "nonPositiveInteger",
    "negativeInteger",
    "unsignedLong",
    "unsignedInt",
    "unsignedShort",
    "unsignedByte",
];

/// Two literals stand for one object just if these are equal.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Value {
    /// The canonical text in quotes, and any language after it.
    pub name: String,
    /// What tells it from a string of that text, such as `^^date`. A string has none.
    pub datatype: String,
}

impl Value {
    /// `suffix` is what N-Triples writes after the quotes.
    pub fn new(text: &str, suffix: &str) -> Self {
        let Some(iri) = suffix
            .strip_prefix("^^<")
            .and_then(|iri| iri.strip_suffix('>'))
        else {
            return Self {
                name: format!("\"{text}\"{}", suffix.to_lowercase()),
                datatype: String::new(),
            };
        };

        let datatype = iri.strip_prefix(XSD).unwrap_or(iri);
        let (text, datatype) = match (number(text.trim(), datatype), datatype, text.trim()) {
            (Some(number), ..) => (number, "decimal"),
            (_, "boolean", "1" | "true") => ("true".to_owned(), datatype),
            (_, "boolean", "0" | "false") => ("false".to_owned(), datatype),
            _ => (text.to_owned(), datatype),
        };
        Self {
            name: format!("\"{text}\""),
            datatype: format!("^^{datatype}"),
        }
    }
}

fn number(text: &str, datatype: &str) -> Option<String> {
    match datatype {
        "double" | "float" => decimal(&text.parse::<f64>().ok()?.to_string()),
        _ if DECIMALS.contains(&datatype) => decimal(text),
        _ => None,
    }
}

/// Without a plus sign or idle zeros. It works on the digits, since a float would round them.
fn decimal(text: &str) -> Option<String> {
    let digits = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let all_digits = whole
        .bytes()
        .chain(fraction.bytes())
        .all(|byte| byte.is_ascii_digit());
    if !all_digits || whole.len() + fraction.len() == 0 {
        return None;
    }

    let sign = if text.starts_with('-') { "-" } else { "" };
    Some(
        match (
            whole.trim_start_matches('0'),
            fraction.trim_end_matches('0'),
        ) {
            ("", "") => "0".to_owned(),
            (whole, "") => format!("{sign}{whole}"),
            ("", fraction) => format!("{sign}0.{fraction}"),
            (whole, fraction) => format!("{sign}{whole}.{fraction}"),
        },
    )
}
