//! Memory for large arrays.

use bytemuck::Pod;

/// `count` zeros, or `None` if they do not fit in memory.
///
/// Faulting a large array in, 4 KiB at a time, takes as long as reading it from the file. So Linux
/// is asked for huge pages, as NumPy asks.
pub(super) fn zeroed<T: Pod>(count: usize) -> Option<Vec<T>> {
    let mut values: Vec<T> = bytemuck::allocation::try_zeroed_vec(count).ok()?;
    advise(bytemuck::cast_slice_mut(&mut values));
    Some(values)
}

#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn advise(bytes: &mut [u8]) {
    const HUGE: usize = 2 << 20;
    let Some(aligned) = bytes.get_mut(bytes.as_ptr().align_offset(HUGE)..) else {
        return;
    };
    // SAFETY: the range is whole pages of a map that this slice owns, and the advice never changes
    // their contents. If it is refused, ordinary pages serve.
    unsafe {
        libc::madvise(
            aligned.as_mut_ptr().cast(),
            aligned.len() / HUGE * HUGE,
            libc::MADV_HUGEPAGE,
        )
    };
}

#[cfg(not(target_os = "linux"))]
fn advise(_bytes: &mut [u8]) {}
