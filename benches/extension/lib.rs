//! The Python package's native half, linked from the same build of the library as the command. The
//! benchmarks then compile the library once, and not twice.

use congruo as _;
