//! Sixty-four bytes at a time, in each instruction set. Bit `n` of a mask stands for byte `n`.

/// A value exists only where the processor has the instructions, so [`Lanes::load`] is the one unsafe step.
pub(super) trait Lanes: Copy {
    /// # Safety
    /// The processor must have this type's instructions.
    unsafe fn load(chunk: &[u8; 64]) -> Self;

    fn equal(self, byte: u8) -> u64;

    /// The bytes below a space.
    fn controls(self) -> u64;

    /// Writes `base` plus the position of each set bit. What follows them in `out` is junk.
    #[inline(always)]
    fn flatten(self, mut mask: u64, base: u32, out: &mut [u32; 64]) {
        // Whole groups, since a loop that ends with the last bit would be mispredicted on most chunks.
        for group in out.as_chunks_mut::<4>().0 {
            if mask == 0 {
                break;
            }
            for position in group {
                // SAFETY: it is a reference. The write is volatile only to keep LLVM from packing slow vectors.
                unsafe { std::ptr::write_volatile(position, base + mask.trailing_zeros()) };
                mask &= mask.wrapping_sub(1);
            }
        }
    }
}

/// For any processor.
#[derive(Clone, Copy)]
pub(super) struct Plain([u8; 64]);

impl Plain {
    #[inline(always)]
    fn mask(self, test: impl Fn(u8) -> bool) -> u64 {
        self.0.iter().enumerate().fold(0, |mask, (at, byte)| mask | u64::from(test(*byte)) << at)
    }
}

impl Lanes for Plain {
    #[inline(always)]
    unsafe fn load(chunk: &[u8; 64]) -> Self {
        Self(*chunk)
    }

    #[inline(always)]
    fn equal(self, byte: u8) -> u64 {
        self.mask(|other| other == byte)
    }

    #[inline(always)]
    fn controls(self) -> u64 {
        self.mask(|byte| byte < b' ')
    }
}

#[cfg(target_arch = "x86_64")]
pub(super) mod x86 {
    use std::arch::x86_64::*;

    use super::Lanes;

    #[derive(Clone, Copy)]
    pub(crate) struct Avx2(__m256i, __m256i);

    impl Avx2 {
        /// The top bit of each byte.
        #[inline(always)]
        fn mask(self) -> u64 {
            // SAFETY: `self` proves that the processor has AVX2.
            let (low, high) = unsafe { (_mm256_movemask_epi8(self.0), _mm256_movemask_epi8(self.1)) };
            let mut mask = u64::from(low.cast_unsigned()) | u64::from(high.cast_unsigned()) << 32;
            // Hides where the bits came from. LLVM would otherwise keep them as 64 truth values, and move each alone.
            // SAFETY: there is no instruction here.
            unsafe { std::arch::asm!("/* {0} */", inout(reg) mask, options(pure, nomem, nostack, preserves_flags)) };
            mask
        }
    }

    impl Lanes for Avx2 {
        #[inline(always)]
        unsafe fn load(chunk: &[u8; 64]) -> Self {
            let halves = chunk.as_ptr().cast::<__m256i>();
            // SAFETY: both halves lie within the chunk, and need no alignment.
            unsafe { Self(_mm256_loadu_si256(halves), _mm256_loadu_si256(halves.add(1))) }
        }

        #[inline(always)]
        fn equal(self, byte: u8) -> u64 {
            // SAFETY: `self` proves that the processor has AVX2.
            unsafe {
                let byte = _mm256_set1_epi8(byte.cast_signed());
                Self(_mm256_cmpeq_epi8(self.0, byte), _mm256_cmpeq_epi8(self.1, byte)).mask()
            }
        }

        #[inline(always)]
        fn controls(self) -> u64 {
            // SAFETY: `self` proves that the processor has AVX2.
            unsafe {
                let lift = _mm256_set1_epi8((0x80 - b' ').cast_signed());
                !Self(_mm256_adds_epu8(self.0, lift), _mm256_adds_epu8(self.1, lift)).mask()
            }
        }
    }

    /// AVX-512 with its BW and VBMI2 extensions.
    #[derive(Clone, Copy)]
    pub(crate) struct Avx512(__m512i);

    impl Lanes for Avx512 {
        #[inline(always)]
        unsafe fn load(chunk: &[u8; 64]) -> Self {
            // SAFETY: the chunk is as long as the register, and needs no alignment.
            unsafe { Self(_mm512_loadu_si512(chunk.as_ptr().cast())) }
        }

        #[inline(always)]
        fn equal(self, byte: u8) -> u64 {
            // SAFETY: `self` proves that the processor has AVX-512.
            unsafe { _mm512_cmpeq_epi8_mask(self.0, _mm512_set1_epi8(byte.cast_signed())) }
        }

        #[inline(always)]
        fn controls(self) -> u64 {
            // SAFETY: `self` proves that the processor has AVX-512.
            unsafe { _mm512_cmplt_epu8_mask(self.0, _mm512_set1_epi8(b' '.cast_signed())) }
        }

        #[inline(always)]
        fn flatten(self, mask: u64, base: u32, out: &mut [u32; 64]) {
            const POSITIONS: [u8; 64] = {
                let (mut positions, mut at) = ([0; 64], 0);
                while at < 64 {
                    positions[at] = at as u8;
                    at += 1;
                }
                positions
            };
            // SAFETY: `self` proves that the processor has AVX-512, and each store fills one group of `out`.
            unsafe {
                // On AMD's processors, the form that fills in zeros waits for whatever last wrote its register.
                let mut packed = _mm512_mask_compress_epi8(self.0, mask, Self::load(&POSITIONS).0);
                let base = _mm512_set1_epi32(base.cast_signed());
                for (group, written) in out.as_chunks_mut::<16>().0.iter_mut().zip([16, 32, 48, 64]) {
                    let positions = _mm512_add_epi32(_mm512_cvtepu8_epi32(_mm512_castsi512_si128(packed)), base);
                    _mm512_storeu_si512(group.as_mut_ptr().cast(), positions);
                    if mask.count_ones() <= written {
                        break;
                    }
                    packed = _mm512_alignr_epi32::<4>(packed, packed);
                }
            }
        }
    }
}

#[cfg(all(target_arch = "aarch64", target_feature = "neon", target_endian = "little"))]
pub(super) mod arm {
    use std::arch::aarch64::*;

    use super::Lanes;

    #[derive(Clone, Copy)]
    pub(crate) struct Neon([uint8x16_t; 4]);

    impl Neon {
        /// One bit for each byte, which must be all ones or all zeros: NEON has no instruction for it.
        #[inline(always)]
        fn mask(quarters: [uint8x16_t; 4]) -> u64 {
            // SAFETY: this module is compiled only where NEON is enabled.
            unsafe {
                let weights = vreinterpretq_u8_u64(vdupq_n_u64(0x8040_2010_0804_0201));
                let [a, b, c, d] = quarters.map(|quarter| vandq_u8(quarter, weights));
                let fours = vpaddq_u8(vpaddq_u8(a, b), vpaddq_u8(c, d));
                vgetq_lane_u64::<0>(vreinterpretq_u64_u8(vpaddq_u8(fours, fours)))
            }
        }
    }

    impl Lanes for Neon {
        #[inline(always)]
        unsafe fn load(chunk: &[u8; 64]) -> Self {
            // SAFETY: the four registers are as long as the chunk.
            let uint8x16x4_t(a, b, c, d) = unsafe { vld1q_u8_x4(chunk.as_ptr()) };
            Self([a, b, c, d])
        }

        #[inline(always)]
        fn equal(self, byte: u8) -> u64 {
            // SAFETY: this module is compiled only where NEON is enabled.
            Self::mask(self.0.map(|quarter| unsafe { vceqq_u8(quarter, vdupq_n_u8(byte)) }))
        }

        #[inline(always)]
        fn controls(self) -> u64 {
            // SAFETY: this module is compiled only where NEON is enabled.
            Self::mask(self.0.map(|quarter| unsafe { vcltq_u8(quarter, vdupq_n_u8(b' ')) }))
        }
    }
}
