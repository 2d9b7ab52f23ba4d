use proptest::{
    prelude::*,
    sample::{Index, select},
    test_runner::{Config, RngSeed},
};

use super::*;

const USUAL: &str = ".:53 {\n    errors\n    health {\n       lameduck 5s\n    }\n    kubernetes cluster.local \
    in-addr.arpa ip6.arpa {\n       pods insecure\n    }\n    forward . /etc/resolv.conf\n    reload\n}\n";

const OTHERS: [&str; 3] = [
    "# ours {\n(logged) {\n  log . \"{remote} \\\" } #\"\n}\ncorp.example:5353,\n  dns://.:5353 {\n  import logged\n}",
    "\u{feff}. {\r\n  bind 192.0.2.1 ::1\r\n  whoami\r\n}\r\nimport custom/*.server\r\n",
    ".:{$PORT} { whoami }\nsub.fleet.example {\n errors\n cache 30\n forward . 192.0.2.9\n} # no line end",
];

fn add(corefile: &str, owner: &str, zone: &str, port: u16) -> Result<String, String> {
    Forward { owner, zone: &zone.parse().unwrap(), was_added: false }.add(corefile, &[([192, 0, 2, 7], port).into()])
}

fn join(corefile: &str) -> Result<String, String> {
    add(corefile, "fleet-1", "fleet.example", 30053)
}

fn leave(corefile: &str, was_added: bool) -> Result<String, String> {
    Forward { owner: "fleet-1", zone: &"fleet.example".parse().unwrap(), was_added }.remove(corefile)
}

#[test]
fn the_block_listens_where_the_root_zone_does() {
    let block = "\n# BEGIN slipway federation fleet-1\nfleet.example:53 {\n    errors\n    cache 30\n    \
        forward . 192.0.2.7:30053\n}\n# END slipway federation fleet-1\n";
    assert_eq!(join(USUAL).unwrap(), format!("{USUAL}{block}"));
    let starts = ["fleet.example:5353 {", "fleet.example:53 {\n    bind 192.0.2.1 ::1\n", "fleet.example:{$PORT} {"];
    for (corefile, start) in OTHERS.iter().zip(starts) {
        assert!(join(corefile).unwrap().contains(start), "{corefile}");
    }
}

#[test]
fn what_would_stop_coredns_or_hide_the_cluster_is_refused() {
    for (corefile, reason) in [
        (format!("{USUAL}a.example dns://Fleet.Example.:53 {{\n}}"), "serves fleet.example already"),
        (add(USUAL, "other-2", "fleet.example", 53).unwrap(), "serves fleet.example already"),
        (USUAL.replace("cluster.local", "k8s.fleet.example"), "own domain k8s.fleet.example"),
        (USUAL.replace("cluster.local", "example"), "own domain example"),
        (".:53\nwhoami\n".into(), "line 1 has no braces"),
        (format!("{USUAL}a {{\n"), "line 12 is never closed"),
        (format!("{USUAL}}}"), "line 12 has a }"),
        (". {\n log \"\n}".into(), "quote on line 2"),
        (". {\n bind lo {\n except ::1\n }\n}".into(), "bind"),
        (String::new(), "root zone"),
    ] {
        let refusal = join(&corefile).unwrap_err();
        assert!(refusal.contains(reason), "{refusal}");
    }
}

#[test]
fn a_block_that_lost_its_markers_is_ours_only_if_we_added_one() {
    let joined = join(USUAL).unwrap();
    let bare: String = joined.split_inclusive('\n').filter(|line| !line.starts_with('#')).collect();
    assert_eq!(leave(&bare, true).unwrap(), USUAL);
    assert_eq!(leave(&bare, false).unwrap(), bare);
    let theirs = bare.replace("cache 30", "log");
    assert_eq!(leave(&theirs, true).unwrap(), theirs);
}

#[test]
fn what_others_add_or_convert_meanwhile_stays() {
    let both = add(&join(USUAL.trim()).unwrap(), "other-2", "other.example", 53).unwrap();
    assert_eq!(leave(&both, true), add(USUAL.trim(), "other-2", "other.example", 53));
    assert_eq!(without_forwards(&both), USUAL.trim());
    assert_eq!(carry_over(&join(USUAL).unwrap(), OTHERS[0]), join(OTHERS[0]).unwrap());
    assert_eq!(leave(&(join(USUAL.trim()).unwrap() + "a {\n}\n"), true).unwrap(), format!("{USUAL}a {{\n}}\n"));
    let windows = join(USUAL).unwrap().replace('\n', "\r\n");
    assert_eq!(join(&windows).unwrap(), windows);
    assert_eq!(leave(&windows, true).unwrap(), USUAL.replace('\n', "\r\n"));
}

fn fragment() -> impl Strategy<Value = String> {
    let words = "{|}| { | }\n|\n|\r\n|\r| |\t|\"|\\|#|,|.|.:53|import |bind |fleet.example|\u{feff}|\u{a0}|é|\0|\n. {\n}\n|\
        \nfleet.example {\nerrors\ncache\nforward\n}\n|\n# BEGIN slipway federation fleet-1\n|\
        \n# END slipway federation fleet-1\n";
    prop_oneof![9 => select(words.split('|').collect::<Vec<_>>()).prop_map(String::from), 1 => any::<String>()]
}

/// A Corefile, with or without the block, in which pieces were cut out, put in and repeated.
fn mangled() -> impl Strategy<Value = String> {
    let whole = OTHERS.into_iter().chain([USUAL]).flat_map(|text| [text.to_owned(), join(text).unwrap()]);
    let edits = prop::collection::vec((any::<Index>(), 0..40_usize, 0..3, fragment()), 0..4);
    (select(whole.collect::<Vec<_>>()), edits).prop_map(|(text, edits)| {
        let mut text: Vec<char> = text.chars().collect();
        for (at, length, kind, fragment) in edits {
            let start = at.index(text.len() + 1);
            let end = text.len().min(start + length);
            let (range, new) = match kind {
                0 => (start..end, Vec::new()),
                1 => (start..start, fragment.chars().collect()),
                _ => (start..start, text[start..end].to_vec()),
            };
            text.splice(range, new);
        }
        text.into_iter().collect()
    })
}

/// All that CoreDNS reads in the blocks that are not for the zone.
fn foreign(text: &str) -> Vec<(Vec<String>, Vec<Vec<String>>)> {
    let is_foreign = |block: &Block| block.zones().all(|(zone, _)| zone != "fleet.example");
    blocks(text).unwrap().into_iter().filter(is_foreign).map(|block| (block.keys, block.directives)).collect()
}

proptest! {
    #![proptest_config(Config { cases: 6000, rng_seed: RngSeed::Fixed(53), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_text_is_refused_or_edited_without_harm(
        text in prop_oneof![4 => mangled(), 1 => prop::collection::vec(fragment(), 0..24).prop_map(|it| it.concat())],
        was_added in any::<bool>(),
    ) {
        let (zone, servers) = ("fleet.example".parse().unwrap(), [([192, 0, 2, 8], 53).into()]);
        let forward = Forward { owner: "fleet-1", zone: &zone, was_added };
        let rest = without_forwards(&text);
        prop_assert!(carry_over(&text, USUAL).starts_with(USUAL));
        if blocks(&text).is_err() {
            prop_assert!(forward.add(&text, &servers).is_err());
            prop_assert_eq!(forward.remove(&text).unwrap_or(text.clone()), text.clone());
            prop_assert_eq!(rest, text);
            return Ok(());
        }
        let left = forward.remove(&text).unwrap();
        prop_assert_eq!(foreign(&left), foreign(&text));
        prop_assert!(was_added || text.contains(BEGIN) || (left == text && rest == text));

        let Ok(joined) = forward.add(&text, &servers) else { return Ok(()) };
        prop_assert!(joined.starts_with(&left));
        prop_assert_eq!(foreign(&joined), foreign(&text));
        prop_assert_eq!(blocks(&joined).unwrap().len(), foreign(&text).len() + 1);
        prop_assert_eq!(forward.add(&joined, &servers), Ok(joined.clone()));
        prop_assert_eq!(forward.remove(&joined), Ok(left.clone()));
        prop_assert_eq!(forward.remove(&join(&joined).unwrap()), Ok(left));
    }
}
