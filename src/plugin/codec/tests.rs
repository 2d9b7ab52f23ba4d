use std::collections::{BTreeMap, BTreeSet};

use proptest::{
    collection::{btree_map, vec},
    prelude::*,
    test_runner::RngSeed,
};

use super::{conform, json, msgpack};
use crate::{
    fuzz,
    plugin::{Attr, Attributes, Number, Type, Typed, Value},
};

#[derive(Attributes)]
struct Outer {
    #[attribute(optional)]
    number: Attr<Number>,
    #[attribute(optional)]
    texts: Attr<BTreeSet<String>>,
    #[attribute(optional)]
    deep: Attr<BTreeMap<String, Vec<Inner>>>,
}

#[derive(Attributes)]
struct Inner {
    #[attribute(optional)]
    flag: Attr<bool>,
    #[attribute(optional)]
    numbers: Attr<Vec<Number>>,
}

fn numbers() -> impl Strategy<Value = Number> {
    prop_oneof![
        any::<i64>().prop_map(|integer| i128::from(integer).into()),
        any::<i128>().prop_map(Number::from),
        any::<f64>().prop_filter_map("NaN", Number::from_float),
        "-?[0-9]{1,40}\\.[0-9]{1,40}(e-?[0-9]{1,2})?".prop_map(|text| text.parse().unwrap()),
    ]
}

fn values(ty: &Type) -> BoxedStrategy<Value> {
    let known = match ty {
        Type::Leaf(leaf) => match leaf.primitive {
            super::Primitive::String => any::<String>().prop_map(Value::String).boxed(),
            super::Primitive::Number => numbers().prop_map(Value::Number).boxed(),
            super::Primitive::Bool => any::<bool>().prop_map(Value::Bool).boxed(),
        },
        Type::List(element) | Type::Set(element) => vec(values(element), 0..4).prop_map(Value::List).boxed(),
        Type::Map(_, element) => btree_map(any::<String>(), values(element), 0..4).prop_map(Value::Map).boxed(),
        Type::Object(attributes) => {
            let entries: Vec<_> = attributes.iter().map(|it| (Just(it.name.to_owned()), values(&it.ty))).collect();
            entries.prop_map(|entries| Value::Map(entries.into_iter().collect())).boxed()
        }
    };
    prop_oneof![1 => Just(Value::Null), 1 => Just(Value::Unknown), 8 => known].boxed()
}

/// Writes a value as the CLI writes state.
fn state_json(value: &Value) -> String {
    let quoted = |text: &str| serde_json::Value::from(text).to_string();
    match value {
        Value::Null | Value::Unknown => "null".to_owned(),
        Value::Bool(flag) => flag.to_string(),
        Value::Number(number) => number.to_string(),
        Value::String(text) => quoted(text),
        Value::List(items) => format!("[ {} ]", items.iter().map(state_json).collect::<Vec<_>>().join(" , ")),
        Value::Map(entries) => {
            let entries: Vec<_> = entries.iter().map(|(k, v)| format!("{}: {}", quoted(k), state_json(v))).collect();
            format!("{{\n{}\n}}", entries.join(",\n"))
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_value_survives_msgpack_and_is_written_the_same_way_again(value in values(&Outer::ty())) {
        let bytes = msgpack::encode(&value);
        let decoded = conform(&Outer::ty(), msgpack::decode(&bytes)?)?;
        prop_assert_eq!(msgpack::encode(&decoded), bytes);
        prop_assert_eq!(decoded, value);
    }

    #[test]
    fn a_value_survives_state_json(value in values(&Outer::ty())) {
        let decoded = conform(&Outer::ty(), json::decode(state_json(&value).as_bytes())?)?;
        prop_assert_eq!(decoded, value.without_unknowns());
    }

    #[test]
    fn cut_msgpack_is_refused(value in values(&Outer::ty()), cut: prop::sample::Index) {
        let bytes = msgpack::encode(&value);
        prop_assert!(msgpack::decode(&bytes[..cut.index(bytes.len())]).is_err());
    }
}

/// Among them the heads of strings, arrays, maps and extensions that claim 4 GiB.
const MSGPACK_TOKENS: &[&[u8]] = &[
    b"\xc0",
    b"\xc1",
    b"\x91",
    b"\x81",
    b"\xd4\0\0",
    b"\xc4\x01a",
    b"\xca\x7f\xc0\0\0",
    b"\xca\x3d\xcc\xcc\xcd",
    b"\xcf\xff\xff\xff\xff\xff\xff\xff\xff",
    b"\xdb\xff\xff\xff\xff",
    b"\xdd\xff\xff\xff\xff",
    b"\xdf\xff\xff\xff\xff",
    b"\xc9\xff\xff\xff\xff\x0c",
];
const JSON_TOKENS: &[&[u8]] =
    &[b"null", b"[", b"]", b"{", b"}", b"\"", b",", b":", b"-", b".", b"0", b"e4096", b"e-99999", b"\\ud800", b" "];

/// What was accepted once has to reach the CLI, and come back, as the same value.
fn check_settled(value: Value) -> Result<(), TestCaseError> {
    let Ok(value) = conform(&Outer::ty(), value) else { return Ok(()) };
    prop_assert_eq!(conform(&Outer::ty(), msgpack::decode(&msgpack::encode(&value))?)?, value);
    Ok(())
}

proptest! {
    #![proptest_config(fuzz::seeded(2000))]

    #[test]
    fn fuzzed_msgpack_is_refused_or_read_for_good(bytes in prop_oneof![
        1 => vec(any::<u8>(), 0..40),
        4 => fuzz::damaged(values(&Outer::ty()).prop_map(|value| msgpack::encode(&value)), MSGPACK_TOKENS),
    ]) {
        if let Ok(value) = msgpack::decode(&bytes) {
            prop_assert!(msgpack::decode(&[&bytes[..], b"\xc0"].concat()).is_err());
            check_settled(value)?;
        }
    }

    #[test]
    fn fuzzed_json_is_refused_or_read_for_good(
        bytes in fuzz::damaged(values(&Outer::ty()).prop_map(|value| state_json(&value).into_bytes()), JSON_TOKENS)
    ) {
        match json::decode(&bytes) {
            Ok(value) => {
                prop_assert_eq!(&json::decode(state_json(&value).as_bytes())?, &value);
                check_settled(value)?;
            }
            // The one thing that we refuse and serde_json takes is a huge exponent on a tiny number or on zero.
            Err(_) if serde_json::from_slice::<serde_json::Value>(&bytes).is_ok() => {
                let has_huge_exponent = |part: &[u8]| {
                    let digits = part.iter().skip_while(|byte| b"+-".contains(byte));
                    digits.take_while(|byte| byte.is_ascii_digit()).count() >= 4
                };
                prop_assert!(bytes.split(|byte| b"eE".contains(byte)).skip(1).any(has_huge_exponent));
            }
            Err(_) => {}
        }
    }

    #[test]
    fn fuzzed_numbers_keep_their_value(text in "[-+]{0,2}[0-9]{0,20}\\.?[0-9]{0,20}([eE][-+]?[0-9]{0,5})?[.e١]?") {
        if let Ok(number) = text.parse::<Number>() {
            prop_assert_eq!(number.to_string().parse::<f64>()?, text.parse::<f64>()?);
            prop_assert_eq!(number.to_string().parse::<Number>()?, number);
        }
    }
}

#[test]
fn a_refined_unknown_is_read_and_a_plain_one_written() {
    let unknown = msgpack::decode(b"\xc7\x09\x0c\x82\x01\xc2\x02\xa4pre-").unwrap();
    assert_eq!(msgpack::encode(&unknown), b"\xd4\x00\x00");
}

#[test]
fn a_number_goes_back_in_the_form_that_the_cli_uses() {
    for bytes in [
        &b"\x07"[..],
        b"\xcb\x3f\xe0\0\0\0\0\0\0",
        b"\xcb\x7f\xf0\0\0\0\0\0\0",
        b"\xa30.1",
        b"\xb418446744073709551615",
    ] {
        let number = conform(&Number::ty(), msgpack::decode(bytes).unwrap()).unwrap();
        assert!(matches!(number, Value::Number(_)));
        assert_eq!(msgpack::encode(&number), bytes);
    }
}

#[test]
fn a_value_of_the_wrong_type_is_located_but_not_quoted() {
    let stored = json::decode(br#"{"deep": {"a": [{"flag": "hunter2"}]}}"#).unwrap();
    let error = conform(&Outer::ty(), stored).unwrap_err().to_string();
    assert!(error.contains(r#"deep["a"][0].flag"#) && !error.contains("hunter2"), "{error}");
}

#[test]
fn endless_nesting_is_refused() {
    assert!(json::decode(format!("{}{}", "[".repeat(5000), "]".repeat(5000)).as_bytes()).is_err());
    assert!(msgpack::decode(&[[0x91].repeat(5000), vec![0xc0]].concat()).is_err());
}
