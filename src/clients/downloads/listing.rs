//! Reads the checksum files that projects publish beside their downloads.

use super::Digest;
use crate::types::plain_text;

/// The digest that `listing` gives for the file `name`.
pub(super) fn find(listing: &str, name: &str) -> Option<Digest> {
    let listing = plain_text(listing);
    let lines: Vec<_> =
        listing.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#')).collect();
    if let [line] = lines[..]
        && let Ok(bare) = line.parse()
    {
        return Some(bare);
    }
    let entries = || lines.iter().copied().filter_map(entry);
    let exact = entries().find(|(listed, _)| *listed == name);
    // Some release scripts leave the directory of their build in the name.
    let in_directory = || entries().find(|(listed, _)| listed.rsplit('/').next() == Some(name));
    exact.or_else(in_directory).map(|(_, digest)| digest)
}

/// Parses `SHA256 (name) = HEX`, `HEX  name` or `HEX *name`. PGP armour is none of these.
fn entry(line: &str) -> Option<(&str, Digest)> {
    let tagged = || {
        let (algorithm, rest) = line.split_once('(')?;
        let (name, hex) = rest.rsplit_once('=')?;
        Some((name.trim_end().strip_suffix(')')?, format!("{}:{}", algorithm.trim(), hex.trim()).parse().ok()?))
    };
    let plain = || {
        let (hex, name) = line.split_once(char::is_whitespace)?;
        Some((name.trim_start().trim_start_matches('*'), hex.parse().ok()?))
    };
    tagged().or_else(plain)
}

#[cfg(test)]
mod tests {
    use proptest::{collection::btree_map, prelude::*};

    use super::*;
    use crate::fuzz;

    const TOKENS: &[&[u8]] =
        &[b"\n", b"\r", b" ", b"\t", b"*", b"(", b")", b"=", b"#", b"/", b":", b"SHA256", b"\xef\xbb\xbf", b"\xc2\xa0"];

    /// A listing in a mixture of all forms, with the names and digests that it holds. The names resemble each other.
    fn listings() -> impl Strategy<Value = (String, Vec<(String, String)>)> {
        let entry = ("[0-9a-fA-F]{64}([0-9a-f]{64})?", 0..5);
        (btree_map("[ab]([ab.()= é-]{0,3}[ab)])?", entry, 1..5), "\r?\n{1,2}").prop_map(|(entries, end)| {
            let lines = entries.iter().map(|(name, (hex, form))| match form {
                0 => format!("{hex}  {name}{end}"),
                1 => format!("{hex} *{name}{end}"),
                2 => format!("# {name}{end}{hex}\t./out/{name}{end}"),
                3 => format!("SHA{} ({name}) = {hex}{end}", hex.len() * 4),
                _ => format!("SHA{}({name})= {hex}{end}", hex.len() * 4),
            });
            (lines.collect(), entries.into_iter().map(|(name, (hex, _))| (name, hex)).collect())
        })
    }

    proptest! {
        #![proptest_config(fuzz::seeded(1000))]

        #[test]
        fn fuzzed_listings_give_each_file_its_own_digest((listing, entries) in listings()) {
            for (name, hex) in entries {
                prop_assert_eq!(find(&listing, &name), Some(hex.parse()?));
            }
            prop_assert_eq!(find(&listing, "c"), None);
        }

        #[test]
        fn fuzzed_damage_never_gives_a_digest_from_another_line(
            bytes in fuzz::damaged(listings().prop_map(|(listing, _)| listing.into_bytes()), TOKENS)
        ) {
            let listing = String::from_utf8_lossy(&bytes);
            for name in ["a", "b", "ab", "a)"] {
                let Some(digest) = find(&listing, name) else { continue };
                let is_source = |line: &str| {
                    let rest = line.to_ascii_lowercase().replacen(digest.hex(), "", 1);
                    let is_bare = rest.trim_start_matches('\u{feff}').trim().is_empty();
                    rest.len() < line.len() && (rest.contains(name) || is_bare)
                };
                prop_assert!(listing.lines().any(is_source), "{name} in {listing:?}");
            }
        }
    }

    #[test]
    fn every_published_form_gives_the_digest_of_the_named_file() {
        let (ours, other) = ("a1".repeat(32), "b2".repeat(32));
        for listing in [
            ours.clone(),
            format!("\u{feff}{ours}\r\n"),
            format!("{other}  disk.img.json\n{other}  old-disk.img\n{ours}  disk.img\n"),
            format!("{other} *arm/disk.img\n{ours} *disk.img"),
            format!("{ours}\t./out/disk.img\n"),
            format!("MD5 (disk.img) = {}\nSHA256(disk.img)= {ours}\n", &other[..32]),
            format!(
                "-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\n# disk.img: 9 bytes\nSHA256 (disk.img) = {ours}\n\
                 -----BEGIN PGP SIGNATURE-----\n\n{other}\n=abcd\n-----END PGP SIGNATURE-----\n"
            ),
        ] {
            assert_eq!(find(&listing, "disk.img"), ours.parse().ok(), "{listing}");
        }
    }

    #[test]
    fn a_listing_without_the_file_gives_nothing() {
        let hex = "a1".repeat(32);
        for listing in
            [String::new(), "<html>Sign in</html>".into(), format!("{hex}  my-disk.img"), format!("{hex}\n{hex}")]
        {
            assert_eq!(find(&listing, "disk.img"), None, "{listing}");
        }
    }
}
