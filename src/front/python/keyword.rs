//! How Python spells the options that an error names.

use crate::NamedOption;

/// An option as Python writes it: `missing=0`, `missing="skip"` or `map={"a": "b"}`.
pub(super) fn as_keyword(option: &NamedOption) -> String {
    let keyword = match option.name.as_str() {
        // Python has no keyword of these names.
        "where" => "filter".to_owned(),
        "for" => "for_data".to_owned(),
        name => name.replace('-', "_"),
    };
    let literal = |text: &str| {
        let is_placeholder = text.chars().all(|c| c.is_ascii_uppercase());
        if is_placeholder || text.parse::<f64>().is_ok() {
            text.to_owned()
        } else {
            format!("\"{text}\"")
        }
    };

    match (&option.key, &option.value) {
        (Some(key), Some(value)) => format!("{keyword}={{\"{key}\": {}}}", literal(value)),
        (_, Some(value)) => format!("{keyword}={}", literal(value)),
        (_, None) => format!("{keyword}="),
    }
}
