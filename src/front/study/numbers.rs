//! Numbers and intervals as the report writes them.

use super::statistics::Estimate;

/// A number with a true minus sign, and none on a zero.
pub fn signed(value: f64, places: usize) -> String {
    let digits = format!("{:.places$}", value.abs());
    if value < 0.0 && digits.contains(|digit| matches!(digit, '1'..='9')) {
        format!("−{digits}")
    } else {
        digits
    }
}

pub fn interval([low, high]: [f64; 2], places: usize) -> String {
    format!("[{}, {}]", signed(low, places), signed(high, places))
}

pub fn estimate(Estimate { value, low, high }: Estimate, places: usize) -> String {
    format!(
        "{} {}",
        signed(value, places),
        interval([low, high], places)
    )
}
