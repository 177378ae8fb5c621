//! Running a loop with the processor's widest instructions, and without its slow subnormal arithmetic.

/// Evaluates `$body` compiled for `$arch`, with `$fused` a constant that says whether it can fuse multiply and add.
/// Whatever the body calls must be `#[inline(always)]` to gain.
macro_rules! vectorised {
    ($arch:expr, |$fused:ident| $body:expr) => {{
        let _flush = $crate::eval::vector::FlushToZero::new();
        match $arch {
            pulp::Arch::Scalar => {
                const $fused: bool = false;
                $body
            }
            #[allow(unreachable_patterns)]
            arch => {
                const $fused: bool = true;
                $crate::eval::vector::once(
                    arch,
                    #[inline(always)]
                    || $body,
                )
            }
        }
    }};
}
pub(crate) use vectorised;

/// The bound makes the closure an `FnOnce`. One of another kind is called through a shim that is not inlined, and so
/// is compiled without the wider instructions.
#[inline(always)]
pub(crate) fn once<R>(arch: pulp::Arch, body: impl FnOnce() -> R) -> R {
    arch.dispatch(body)
}

/// While it lives, results too small to be normal numbers become 0 on this thread.
///
/// x86 takes some 150 cycles to produce a subnormal, and confident models would produce them at every step. Callers
/// treat results that small as underflow in any case.
pub(crate) struct FlushToZero(#[cfg(target_arch = "x86_64")] u32);

#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
impl FlushToZero {
    #[inline(always)]
    pub fn new() -> Self {
        let mut saved = 0u32;
        // SAFETY: stores the SSE control register, which every x86-64 has, in a local.
        unsafe { std::arch::asm!("stmxcsr [{}]", in(reg) &raw mut saved, options(nostack)) };
        Self::set(saved | 1 << 15);
        Self(saved)
    }

    #[inline(always)]
    fn set(control: u32) {
        // SAFETY: the value was read from the register, and differs at most in the flush-to-zero bit. The code that
        // runs under it is right whether a subnormal is kept, as in constants that the compiler folds, or flushed.
        unsafe { std::arch::asm!("ldmxcsr [{}]", in(reg) &raw const control, options(nostack)) };
    }
}

#[cfg(target_arch = "x86_64")]
impl Drop for FlushToZero {
    #[inline(always)]
    fn drop(&mut self) {
        Self::set(self.0);
    }
}

#[cfg(not(target_arch = "x86_64"))]
impl FlushToZero {
    pub fn new() -> Self {
        Self()
    }
}
