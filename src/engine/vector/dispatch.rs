//! Running a loop with the processor's widest instructions.

/// Evaluates `$body` compiled for `$arch`, with `$fused` a constant that says whether it can fuse
/// multiply and add. Whatever the body calls must be `#[inline(always)]` to gain.
macro_rules! vectorised {
    ($arch:expr, |$fused:ident| $body:expr) => {{
        match $arch {
            pulp::Arch::Scalar => {
                const $fused: bool = false;
                $body
            }
            #[allow(unreachable_patterns)]
            arch => {
                const $fused: bool = true;
                $crate::engine::once(
                    arch,
                    #[inline(always)]
                    || $body,
                )
            }
        }
    }};
}
pub(crate) use vectorised;

/// The bound makes the closure an `FnOnce`. One of another kind is called through a shim that is
/// not inlined, and so is compiled without the wider instructions.
#[inline(always)]
pub(crate) fn once<R>(arch: pulp::Arch, body: impl FnOnce() -> R) -> R {
    arch.dispatch(body)
}
