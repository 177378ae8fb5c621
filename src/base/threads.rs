//! The one way to start threads.

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::{Error, Result};

/// Formulas are walked by recursion, to the depth that the parser allows.
const STACK_BYTES: usize = 16 << 20;

/// A pool of `threads`, or with 0 of one for each core.
pub(crate) fn thread_pool(threads: usize) -> Result<ThreadPool> {
    let pool = ThreadPoolBuilder::new()
        .num_threads(threads)
        .stack_size(STACK_BYTES)
        .build();
    pool.map_err(|cause| {
        Error::limit(format!("cannot start the threads: {cause}")).help("ask for fewer threads")
    })
}

#[cfg(test)]
mod tests {
    /// Takes about `mebibytes` of the stack, where a thread has two by default.
    fn descend(mebibytes: usize) -> usize {
        let frame = std::hint::black_box([1u8; 1 << 20]);
        if mebibytes == 0 {
            0
        } else {
            descend(mebibytes - 1) + usize::from(frame[mebibytes])
        }
    }

    #[test]
    fn threads_have_a_large_stack() {
        assert_eq!(super::thread_pool(1).unwrap().install(|| descend(4)), 4);
    }
}
