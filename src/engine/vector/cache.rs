//! Hints to the processor's cache.

pub(crate) const CACHE_LINE: usize = 64;

/// Asks for the cache line at an address, without waiting for it.
#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
#[inline(always)]
pub(crate) fn prefetch(address: usize) {
    use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
    // SAFETY: every x86-64 has the instruction. It is a hint that reads nothing, so any address
    // will do.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(std::ptr::without_provenance(address)) }
}

#[cfg(not(target_arch = "x86_64"))]
pub(crate) fn prefetch(_address: usize) {}
