//! The model weight Γ and the true ε.
