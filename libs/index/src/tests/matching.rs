use super::*;

/// Checks that each query finds its text, quoted or not, and that a snippet shows why.
fn check_found(cases: &[(&str, &str)]) {
    let mut fixture = Fixture::of_texts(&["", "unrelated"]);
    for &(query, text) in cases {
        fixture.writer.delete_session(Key(0));
        fixture.add(&[row(0, text)]);
        assert_eq!(fixture.find(query), [0], "{query} in {text}");
        assert_eq!(fixture.find(&format!("\"{query}\"")), [0], "quoted {query} in {text}");
        assert!(!Query::parse(query, &[]).snippet(text, 200).highlights.is_empty(), "snippet of {query} in {text}");
    }
}

#[test]
fn finds_words_in_unspaced_scripts() {
    check_found(&[
        ("ฐานข้อมูล", "เราต้องย้ายฐานข้อมูลไปเครื่องใหม่"),
        ("เบอร์เน", "ติดตั้งคูเบอร์เนเตสบนเครื่อง"),
        ("น้ำ", "ดื่มน\u{e4d}\u{e49}าเย็น"),
        ("แมว", "เเมวนอน"),
        ("2567", "ปี๒๕๖๗"),
        ("ພາສາ", "ຂ້ອຍຮຽນພາສາລາວ"),
        ("ភាសា", "ខ្ញុំរៀនភាសាខ្មែរ"),
        ("မြန်မာ", "ကျွန်တော်မြန်မာစကားပြောတယ်"),
        ("数据库", "我们需要迁移数据库到新机器"),
        ("库", "我们需要迁移数据库"),
        ("redis", "使用Redis缓存"),
        ("データ", "ﾃﾞｰﾀﾍﾞｰｽに接続する"),
        ("데이터베이스 연결", "데이터베이스에 연결을 못합니다"),
        ("집", "집에 간다"),
        ("한", "\u{1112}\u{1161}\u{11ab}"),
    ]);
}

#[test]
fn a_short_thai_word_is_not_found_inside_another() {
    assert_eq!(Fixture::of_texts(&["สร้างตารางใหม่", "ตาของเขาเจ็บ", "เขาเจ็บตามาก", "ทำตามนี้"]).find("ตา"), [2, 1]);
}

#[test]
fn a_long_run_loses_no_word_at_the_segmenters_windows() {
    let fixture = Fixture::of_texts(&[&"สร้างตารางใหม่".repeat(300)]);
    assert_eq!(fixture.find(&format!("\"{}\"", "สร้าง ตาราง ใหม่ ".repeat(300))), [0]);
}

#[test]
fn finds_words_and_code() {
    check_found(&[
        ("connections failing", "The connection failed"),
        ("cafe strasse", "Café Straße"),
        ("abc", "ＡＢＣ"),
        ("привет", "ПРИВЕТ, мир"),
        ("हिन्दी", "यह हिन्दी है"),
        ("parse invoice header", "fn parseInvoiceHeader()"),
        ("parse_invoice_header", "fn parseInvoiceHeader()"),
        ("parseinvoiceheader", "fn parseInvoiceHeader()"),
        ("server", "new HTTPServer"),
        ("url", "two URLs"),
        ("use github actions", "we use GitHub Actions"),
        ("use GitHub actions", "we use github actions"),
        ("src/main.rs", "/home/ada/app/src/main.rs:12"),
        ("9f86d08", "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08"),
        ("error mismatch", "\x1b[1;31merror\x1b[0m: mis\x1b[01m\x1b[Kmatch"),
        ("std::io::Error", "returns std::io::Error"),
        ("rm -rf", "ran rm -rf build"),
        ("--force", "push --force"),
        ("don't", "I don’t know"),
        ("https://example.com/a?b=c", "see https://example.com/a?b=c"),
    ]);
}

#[test]
fn quotes_require_and_not_excludes() {
    let fixture = Fixture::of_texts(&["pool timed out", "out of the pool, timed", "redis pool timed out"]);
    assert_eq!(fixture.find("\"timed out\" redis"), [2, 0]);
    assert_eq!(fixture.find("“timed out”"), [0, 2]);
    assert_eq!(fixture.find("\"timed out"), [0, 2, 1]);
    assert!(fixture.find("\"/other/app.py\" redis").is_empty());
    assert_eq!(fixture.find("File \"/other/app.py\", line 3\nredis"), [2]);
    assert_eq!(fixture.find("pool not:redis"), [0, 1]);
    assert_eq!(fixture.find("pool not:\"timed out\""), [1]);
    assert_eq!(fixture.find("not:redis"), [1, 0]);
    assert_eq!(fixture.find(" "), [2, 1, 0]);
    for nothing in ["?!", "🙂", "\"\"", "___"] {
        assert!(fixture.find(nothing).is_empty(), "{nothing}");
    }
}

#[test]
fn only_accepted_filters_leave_the_query() {
    let text = r#"kind:text project:"my app" "role:user" other:x session::open user: tool:nope"#;
    let candidates = Query::filter_candidates(text);
    let pairs: Vec<_> = candidates.iter().map(|(key, value)| (key.as_str(), value.as_str())).collect();
    assert_eq!(pairs, [("kind", "text"), ("project", "my app"), ("tool", "nope")]);
    let words: Vec<_> = Query::parse(text, &candidates[..2]).units.into_iter().map(|unit| unit.text).collect();
    assert_eq!(words.join(" "), "role user other x session open user tool nope");
    assert!(Query::parse("kind:text", &candidates).is_empty());
}

#[test]
fn any_text_is_found_by_its_own_words() {
    proptest!(seeded(4), |(texts in prop::collection::vec(awkward_text(30), 100))| {
        let fixture = Fixture::of_texts(&texts.iter().map(String::as_str).collect::<Vec<_>>());
        for (number, text) in (0..).zip(&texts) {
            let found = fixture.find(text);
            let query = Query::parse(text, &[]);
            if query.excluded.is_empty() && !query.units.is_empty() {
                prop_assert!(found.contains(&number), "{text:?}");
            }
        }
    });
}

#[test]
fn an_endless_korean_word_is_known_by_its_beginning() {
    // Tantivy drops a term of 64 KiB in silence.
    let word = "하".repeat(22_000);
    let query = Query::parse(&word, &[]);
    assert_eq!(query.terms[query.units[0].words[0]].text, "하".repeat(42));
    assert_eq!(Fixture::of_texts(&["other", &word]).find(&"하".repeat(50)), [1]);
}
