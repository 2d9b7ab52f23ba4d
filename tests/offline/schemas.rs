//! A configuration that worked with one release works with every later one. `schemas/` holds what has been promised.

use std::{collections::BTreeMap, env, fs, path::Path};

use anyhow::{Context, Result};

const RECORD: &str = "SLIPWAY_WRITE_SCHEMAS";

type Outlines = BTreeMap<String, String>;

struct Attribute<'a> {
    ty: &'a str,
    flags: Vec<&'a str>,
    presence: &'a str,
}

fn attributes(outline: &str) -> BTreeMap<&str, Attribute<'_>> {
    let parse = |line| match str::splitn(line, 4, " | ").collect::<Vec<_>>()[..] {
        [path, ty, flags, presence] => (path, Attribute { ty, flags: flags.split(' ').collect(), presence }),
        _ => panic!("{line:?} is not `path | type | flags | presence`"),
    };
    outline.lines().map(parse).collect()
}

/// How `now` would break a user of `before`, if it would.
fn harm(before: &Attribute, now: &Attribute) -> Option<String> {
    let allows_more = match (before.presence, now.presence) {
        ("required", presence) => presence != "computed",
        ("computed" | "optional", "optional computed") => true,
        (before, now) => before == now,
    };
    let gained = |flag: &&str| now.flags.contains(flag) && !before.flags.contains(flag);
    let lost = |flag: &&str| before.flags.contains(flag) && !now.flags.contains(flag);
    if before.ty != now.ty {
        Some(format!("was {} and is {}", before.ty, now.ty))
    } else if !allows_more {
        Some(format!("was {} and is {}", before.presence, now.presence))
    } else if let Some(flag) = ["replace", "sensitive", "write-only"].into_iter().find(gained) {
        Some(format!("gained the flag {flag}"))
    } else {
        ["stable", "sensitive", "write-only"].into_iter().find(lost).map(|flag| format!("lost the flag {flag}"))
    }
}

fn breaks(recorded: &Outlines, current: &Outlines) -> Vec<String> {
    let mut found = Vec::new();
    for (name, before) in recorded {
        let Some(now) = current.get(name) else {
            found.push(format!("{name} is gone"));
            continue;
        };
        let (before, now) = (attributes(before), attributes(now));
        for (path, before) in &before {
            let harm = now.get(path).map_or(Some("is gone".to_owned()), |now| harm(before, now));
            found.extend(harm.map(|harm| format!("{name}: {path} {harm}")));
        }
        // Nobody has written the inside of an object that is new itself.
        let may_be_written = |path: &str| path.rsplit_once('.').is_none_or(|(parent, _)| before.contains_key(parent));
        let added = now.iter().filter(|(path, _)| !before.contains_key(*path) && may_be_written(path));
        let required = added.filter(|(_, it)| it.presence == "required");
        found.extend(required.map(|(path, _)| format!("{name}: {path} is new and required")));
    }
    found
}

#[test]
fn the_schemas_keep_all_that_is_recorded_and_all_of_them_is_recorded() -> Result<()> {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/offline/schemas");
    let mut recorded = Outlines::new();
    for entry in fs::read_dir(&directory)? {
        let path = entry?.path();
        let name = path.file_stem().context("no file name")?.to_string_lossy().into_owned();
        recorded.insert(name, fs::read_to_string(path)?);
    }
    let current = slipway::resources::catalog().outline();
    let broken = breaks(&recorded, &current).join("\n");
    assert!(
        broken.is_empty(),
        "This breaks configurations or state that work now:\n{broken}\n\
         Keep what there is, and add beside it. CONTRIBUTING.md says how to break it on purpose."
    );

    let mut stale: BTreeMap<_, _> = current.iter().filter(|(name, text)| recorded.get(*name) != Some(text)).collect();
    if env::var(RECORD).is_ok_and(|value| value == "1") {
        while let Some((name, text)) = stale.pop_first() {
            fs::write(directory.join(format!("{name}.txt")), text)?;
        }
    }
    assert!(
        stale.is_empty(),
        "{:?} changed without harm. Record that with `{RECORD}=1 cargo test --test offline schemas`",
        stale.keys()
    );
    Ok(())
}

#[test]
fn each_kind_of_change_is_judged() {
    let before = "name | string | replace | required\n\
                  size | string | - | default \"1Gi\"\n\
                  note | string | - | optional\n\
                  login | object | - | optional\n\
                  login.key | string | sensitive write-only | optional\n\
                  id | string | stable | computed\n";
    let of = |text: &str| Outlines::from([("it".to_owned(), text.to_owned())]);
    for (from, to, expected) in [
        ("note |", "remark |", "note is gone"),
        ("note | string", "note | list of string", "note was string and is list of string"),
        ("string | - | optional", "string | - | required", "note was optional and is required"),
        ("string | - | optional", "string | - | computed", "note was optional and is computed"),
        ("string | - | optional", "string | - | default \"\"", "note was optional and is default \"\""),
        ("1Gi", "2Gi", "size was default \"1Gi\" and is default \"2Gi\""),
        ("| computed", "| optional", "id was computed and is optional"),
        ("note | string | -", "note | string | replace", "note gained the flag replace"),
        ("note | string | -", "note | string | sensitive", "note gained the flag sensitive"),
        ("sensitive write-only", "sensitive", "login.key lost the flag write-only"),
        ("stable", "-", "id lost the flag stable"),
        ("id |", "zone | string | - | required\nid |", "zone is new and required"),
        ("id |", "login.user | string | - | required\nid |", "login.user is new and required"),
        ("id |", "proxy | object | - | optional\nproxy.url | string | - | required\nid |", ""),
        ("replace | required", "- | default \"a\"", ""),
        ("| computed", "| optional computed", ""),
    ] {
        assert!(before.contains(from), "{from}");
        let found = breaks(&of(before), &of(&before.replace(from, to))).join("\n");
        assert_eq!(found.trim_start_matches("it: "), expected, "{from} -> {to}");
    }
    assert_eq!(breaks(&of(before), &Outlines::new()), ["it is gone"]);
    assert_eq!(breaks(&Outlines::new(), &of(before)), [""; 0]);
}
