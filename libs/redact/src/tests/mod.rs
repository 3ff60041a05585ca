mod forms;
mod hostile;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use relic_proto::sync::SessionPart;
use serde_json::json;

use crate::examples::expand;
use crate::rules;
use crate::{Redactor, Tally, contains_marker, examples};

fn redacted(redactor: &Redactor, text: &str) -> String {
    let mut text = text.to_owned();
    redactor.redact(&mut text, &mut Tally::default());
    text
}

/// In each case, exactly what stands between `«` and `»` must be found.
fn check(cases: &[&str]) {
    let mut wrong = Vec::new();
    for case in cases {
        let expected = expand(case, 7);
        let mut found = expected.replace(['«', '»'], "");
        for finding in Redactor::default().find(&found).iter().rev() {
            found.insert(finding.range.end, '»');
            found.insert(finding.range.start, '«');
        }
        if found != expected {
            wrong.push(format!("expected {expected:?}\n   found {found:?}"));
        }
    }
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}

#[test]
fn every_rule_finds_its_example_and_leaves_its_near_miss() {
    let redactor = Redactor::default();
    for (rule, example) in rules::all().zip(examples()) {
        let kinds: Vec<_> = redactor.find(&example.text).iter().map(|finding| finding.kind).collect();
        assert_eq!(kinds, [rule.kind], "{}", example.text);
        assert!(contains_marker(&redacted(&redactor, &example.text)), "{}", rule.kind);
        assert_eq!(redactor.find(&expand(rule.near_miss, 1)), [], "{}", rule.near_miss);
    }
}

#[test]
fn a_key_is_found_whatever_its_random_characters() {
    let mut missed = Tally::default();
    for rule in rules::all() {
        for seed in 0..500 {
            let text = expand(rule.example, seed).replace(['«', '»'], "");
            if Redactor::default().find(&text).is_empty() {
                *missed.0.entry(rule.kind).or_default() += 1;
            }
        }
    }
    assert_eq!(missed, Tally::default());
}

#[test]
fn examples_go_in_any_surroundings() {
    let margins = ["", "+", "-", "    12→", "12\t", "a.txt:3:", "ใช้คีย์", "请使用", "\x1b[1;32m", "one\\n", "(", "\""];
    for example in examples() {
        for margin in margins {
            let plain = format!("{margin}{}นะ", example.text);
            let escaped = json!(plain).to_string();
            for text in [json!(escaped).to_string(), escaped, plain] {
                assert!(!redacted(&Redactor::default(), &text).contains(&example.secret), "{text}");
            }
        }
    }
}

#[test]
fn assignments_lose_their_value_and_keep_their_name() {
    check(&[
        "export DB_PASSWORD=«swordfish» && run",
        "PGPASSWORD=«hunter2» psql",
        "+SMTP_PASS=«a;b&c,d9»\n+PORT=25",
        "A=1\\nJWT_SECRET=«supersecretvalue»\\nB=2",
        "  3→  password: «swordfish»\n",
        "password = \"«correct horse battery»\"",
        r#"{"password": "«a\"b9c»", "user": "ann"}"#,
        r#"{"c":"{\"client_secret\":\"«{a20}»\"}"}"#,
        "aws_secret_access_key = «{a20}/{a19}»",
        "aws configure set aws_secret_access_key «{a40}»",
        "const API_KEY: &str = \"«{h32}»\";",
        "os.environ[\"SERVICE_TOKEN\"] = '«{h40}»'",
        "HEROKU_API_KEY=«{h8}-{h4}-{h4}-{h4}-{h12}»",
        "SECRET_KEY_BASE=«{h64}» MAPS_KEY=«{a24}» GH_TOKEN_ACME=«{a24}»",
        "- name: DB_PASSWORD\n  value: «hunter2»",
        "<password>«hunter2»</password>",
        "Server=db;User Id=sa;Password=«Swordfish»;Encrypt=true",
        "GET /v1?api_key=«{a24}»&page=2&sig=«{a40}%3D»",
        "-H 'X-Api-Key: «{a24}»'",
        "tool --password «hunter2» --token=«{a20}» -v",
        "\x1b[34m\"password\"\x1b[0m: \x1b[32m\"«hunter2»\"\x1b[0m",
        "ตั้งค่าAPI_KEY=«{a24}»แล้ว 密码：«hunter2»。",
        "the password is «hunter22».",
        "machine host login ann password «hunter22»",
        "ALTER ROLE ann PASSWORD '«swordfish»'; CREATE USER ann IDENTIFIED BY '«swordfish»'",
        "PASSWORD=\"«{a12}»",
        "${DB_PASSWORD:-«hunter2»}",
        "DB_PASSWORD=«pässwörter»",
        "db:\n  password: «blue.Moon42»\n",
    ]);
}

#[test]
fn urls_headers_and_commands_lose_their_credentials() {
    check(&[
        "redis://:«hunter2»@cache",
        "amqp://ann:«p@ss#1»@mq/a@b postgres://ann:«ab/cd»@db/shop",
        "https://«{h40}»@git.internal/a.git",
        "Authorization: Basic «YW5uOnB3»",
        "{\"Authorization\": \"Token «{h40}»\"}",
        "Set-Cookie: «sid={a24}; Path=/»; HttpOnly",
        "curl -s \\\n  --user 'ann:«two words»' localhost",
        "mysql -uroot -p«swordfish» shop; sshpass -p «swordfish» ssh -p 22 host",
        "curl --cookie '«sid={a24}»' localhost",
        "docker login -u ann -p «hunter2» && mongosh -u ann -p «hunter2»",
        "redis-cli -a «swordfish» ping",
        "next=%2F%3Ft%3D«ghp_{a36}».",
    ]);
}

#[test]
fn private_keys_go_however_they_are_printed() {
    check(&[
        "\"«-----BEGIN PRIVATE KEY-----\\n{a64}\\n{a8}\\n-----END PRIVATE KEY-----»\\n\"",
        "1→«-----BEGIN OPENSSH PRIVATE KEY-----\n2→{a70}\n3→{a9}=\n4→-----END OPENSSH PRIVATE KEY-----»\n5→x",
        "-«-----BEGIN EC PRIVATE KEY-----\n-{a64}\n-{a9}\n------END EC PRIVATE KEY-----»",
        "«-----BEGIN PGP PRIVATE KEY BLOCK-----\nVersion: 2\n\n{a64}\n={a4}\n-----END PGP PRIVATE KEY BLOCK-----»",
        "«-----BEGIN RSA PRIVATE KEY-----\n{a64}\n{a64}»\nThat was the start.",
        "«-----BEGIN RSA PRIVATE KEY-----\n{a64}\n{a10}»",
        "«Private-Lines: 2\n{a64}\n{a64}\nPrivate-MAC: {h40}»",
        "tail:\n«{a64}\n{a12}\n-----END RSA PRIVATE KEY-----»",
        "if pem.starts_with(\"-----BEGIN PRIVATE KEY-----\") && pem.ends_with(\"-----END PRIVATE KEY-----\") {",
    ]);
}

#[test]
fn code_ids_and_placeholders_stay() {
    check(&[
        "commit {h40} session {h8}-{h4}-{h4}-{h4}-{h12}",
        "password = get_password()\npassword = user_input\npassword: String,\npassword=password",
        "token: string\nmax_tokens: 4096\ntoken = tokens[0]\nsecret: Option<Vec<u8>>",
        "API_KEY=${API_KEY} TOKEN=$TOKEN PASSWORD=$(pass show db) SECRET=<your-key> API_KEY=your-api-key-here",
        "apiKey: process.env.API_KEY_2, token: ${{ secrets.TOKEN }}, password: self.password",
        "print(\"token:\", f(\"a1b2c3d4\")); input(\"Password: \")",
        "{\"password\": \"Enter your password\", \"nextPageToken\": \"{a24}\", \"key\": \"{h32}\"}",
        "PWD=/home/ann PASSWORD_FILE=/run/secrets/db PUBLIC_KEY={a40} SECRET_ID={a24}",
        "API_KEY=\nPORT=8080\npassword == other1\nid-token: write",
        "the --password flag is required; use a bearer token",
        "postgres://user:${PASSWORD}@db ssh://git@host:22/a https://host:8080/a@b",
        "Plugin::Sha256Password => \"sha256_password\", ['HTTPPasswordMgr', 'HTTPPasswordMgrWithDefaultRealm']",
        "mkdir -p a/b && mysql -p shop && git push -u origin a:b",
    ]);
}

#[test]
fn the_rules_by_shape_leave_what_only_its_surroundings_betray() {
    let text = expand("cfut_{a48} and the password is otter1987", 1);
    assert_eq!(
        redacted(&Redactor::by_shape_only(), &text),
        "[REDACTED:cloudflare-token] and the password is otter1987"
    );
}

#[test]
fn a_kind_can_be_skipped_and_an_unknown_one_is_refused() {
    let mut redactor = Redactor::default();
    redactor.skip("password").unwrap();
    assert_eq!(redacted(&redactor, "PASSWORD=otter1987 TOKEN=otter1987"), "PASSWORD=otter1987 TOKEN=[REDACTED:secret]");
    assert!(redactor.skip("pasword").unwrap_err().to_string().contains("`pasword`"));
}

#[test]
fn user_patterns_remove_their_match_or_their_group() {
    let redactor = Redactor::new(&["[A-Z]{8}".to_owned(), r"pin (?<secret>\d+)".to_owned()]).unwrap();
    assert_eq!(redacted(&redactor, "ABCDEFGH pin 12"), "[REDACTED:custom] pin [REDACTED:custom]");
}

#[test]
fn bad_patterns_are_refused_by_name() {
    for pattern in ["(open", "a*", "", r"\b"] {
        let message = Redactor::new(&[pattern.to_owned()]).unwrap_err().to_string();
        assert!(message.contains(&format!("`{pattern}`")), "{message}");
    }
}

#[test]
fn every_free_text_field_of_a_part_is_redacted() {
    let secret = expand("ghp_{a36}", 1);
    let key = relic_proto::ids::Key::default();
    let mut part: SessionPart = serde_json::from_value(json!({
        "id": "one", "title": secret, "cwd": secret, "branch": secret,
        "project": {"name": secret, "basis": "remote", "root": secret},
        "rows": [{
            "key": key, "origin": key, "seq": 1, "kind": "tool_call", "role": "assistant",
            "timestamp": "2026-01-01T00:00:00Z", "text": secret, "tool": secret, "files": [secret, secret],
        }],
    }))
    .unwrap();
    let mut tally = Tally::default();
    Redactor::default().redact_part(&mut part, &mut tally);
    assert!(!json!(part).to_string().contains(&secret));
    tally.merge(&tally.clone());
    assert_eq!((tally.total(), tally.0["github-token"]), (18, 18));
}

fn tangled_text() -> impl Strategy<Value = String> {
    let keywords: Vec<_> = rules::all().flat_map(|rule| rule.keywords).map(|&keyword| keyword.to_owned()).collect();
    let texts: Vec<_> = examples().into_iter().map(|example| example.text).collect();
    let piece = prop_oneof![
        prop::sample::select(keywords),
        prop::sample::select(texts),
        "(password|token|API_KEY|Cookie|://|\\[REDACTED:jwt\\])[=: ]?",
        "[-=:\"'\\\\ \n@/&;,.<>{}$ก→]{1,3}",
        "[a-cA-C0-2]{1,24}",
    ];
    prop::collection::vec(piece, 0..12).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn findings_are_in_order_and_redaction_is_idempotent(text in tangled_text()) {
        let redactor = Redactor::default();
        let findings = redactor.find(&text);
        prop_assert!(findings.windows(2).all(|pair| pair[0].range.end <= pair[1].range.start));
        let once = redacted(&redactor, &text);
        prop_assert_eq!(once != text, !findings.is_empty());
        prop_assert_eq!(redacted(&redactor, &once), once);
    }
}
