//! Chooses, at run time, the best instructions that the processor has.

use super::lanes::{self, Lanes};

/// Work on a block that is compiled once for each instruction set.
pub(super) trait Pass {
    /// # Safety
    /// The processor must have the instructions of `L`.
    unsafe fn run<L: Lanes>(&mut self, bytes: &[u8]);
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Instructions {
    Avx512,
    Avx2,
    Neon,
    Plain,
}

impl Instructions {
    pub const BEST_FIRST: [Self; 4] = [Self::Avx512, Self::Avx2, Self::Neon, Self::Plain];

    /// Runs the pass, if the processor has these instructions.
    pub fn run(self, pass: &mut impl Pass, bytes: &[u8]) -> bool {
        #[cfg(target_arch = "x86_64")]
        macro_rules! if_detected {
            ($lanes:ty: $($feature:tt),*) => {{
                $(#[target_feature(enable = $feature)])*
                fn run(pass: &mut impl Pass, bytes: &[u8]) {
                    // SAFETY: this function has the features that the lanes need.
                    unsafe { pass.run::<$lanes>(bytes) }
                }
                if !($(is_x86_feature_detected!($feature))&&*) {
                    return false;
                }
                // SAFETY: the features have just been detected.
                unsafe { run(pass, bytes) }
            }};
        }
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512 => if_detected!(lanes::x86::Avx512: "avx512bw", "avx512vbmi2", "bmi1", "popcnt"),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => if_detected!(lanes::x86::Avx2: "avx2", "bmi1", "popcnt"),
            // SAFETY: the whole program is compiled for NEON.
            #[cfg(all(target_arch = "aarch64", target_feature = "neon", target_endian = "little"))]
            Self::Neon => unsafe { pass.run::<lanes::arm::Neon>(bytes) },
            // SAFETY: these need no particular instructions.
            Self::Plain => unsafe { pass.run::<lanes::Plain>(bytes) },
            _ => return false,
        }
        true
    }

    pub fn run_best(pass: &mut impl Pass, bytes: &[u8]) {
        Self::BEST_FIRST.into_iter().find(|instructions| instructions.run(pass, bytes));
    }
}

/// Runs plain code, compiled a second time for the wider registers and the bit instructions of newer processors.
///
/// Only what is inlined gains, so the closure and what it calls should be `#[inline(always)]`.
#[inline(always)]
pub(crate) fn accelerated<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
        fn run<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        static IS_ABLE: std::sync::LazyLock<bool> = std::sync::LazyLock::new(|| {
            is_x86_feature_detected!("avx2")
                && is_x86_feature_detected!("bmi1")
                && is_x86_feature_detected!("bmi2")
                && is_x86_feature_detected!("popcnt")
        });
        if *IS_ABLE {
            // SAFETY: the features have been detected.
            return unsafe { run(work) };
        }
    }
    work()
}
