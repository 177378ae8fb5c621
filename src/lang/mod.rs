//! Theories: text is parsed by `syntax`, and `theory` lowers it to one small form. Patterns and
//! sugar end here.

pub(crate) mod syntax;
pub(crate) mod theory;
