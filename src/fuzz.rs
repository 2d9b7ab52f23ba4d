//! Seeded fuzzing, for the tests of what we parse ourselves. `PROPTEST_RNG_SEED` and `PROPTEST_CASES` search further.

use proptest::{collection::vec, prelude::*, sample::Index, test_runner::RngSeed};

/// The same cases in every run.
pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(9), failure_persistence: None, ..ProptestConfig::default() }
}

/// Well-formed input after a few slips, which reaches deeper into a parser than noise does. `tokens` are pieces of its
/// syntax.
pub fn damaged(
    intact: impl Strategy<Value = Vec<u8>>,
    tokens: &'static [&'static [u8]],
) -> impl Strategy<Value = Vec<u8>> {
    let filler = prop_oneof![vec(any::<u8>(), 0..3), prop::sample::select(tokens).prop_map(<[u8]>::to_vec)];
    (intact, vec((any::<Index>(), 0..4_usize, filler), 1..4)).prop_map(|(mut bytes, slips)| {
        for (place, dropped, filler) in slips {
            let start = place.index(bytes.len() + 1);
            bytes.splice(start..bytes.len().min(start + dropped), filler);
        }
        bytes
    })
}
