//! Text made to be slow: one keyword or phrase, repeated.

use std::time::Instant;

use crate::examples::expand;
use crate::{Redactor, rules};

#[rustfmt::skip]
const PHRASES: &[&str] = &[
    "token=", "password=\"", "password=\\\"", "a://b:", "-END PRIVATE KEY {a64} ", "Cookie:a=", "curl -u", "curl '",
    "-----BEGIN PRIVATE KEY-----", "the password for ", "password is \"", "password:\n", "密码是", "a,password\n",
    "a,password\nb,Otter1987\n", "name: password\n", "password {\n", " password:\n  password:\n", "kind: Secret\n",
    "kind: Secret\ndata:\n a: b\n", "\"kind\":\"Secret\",\"data\":{", "sensitive = true\n", "element: password\n",
    "echo a | ", "echo \"", "mysql -pabc ", "a:5432:", "pgpass\n", ".fill('", "textbox \"password\" ",
    "env.API_KEY || ",
    "password\\n", "AKIA{u16} ", "login as a/", "#password {\n", "kind: Secret\n\n",
];
const PIECE_BYTES: usize = 2 << 10;
const PIECES: usize = 8;

fn seconds(text: &str, times: usize) -> f64 {
    let start = Instant::now();
    (0..times).for_each(|_| drop(std::hint::black_box(Redactor::default().find(text))));
    start.elapsed().as_secs_f64()
}

/// One long text takes as long as its eight pieces when the time is linear, and eight times that when it is quadratic.
#[test]
fn the_time_is_linear_on_hostile_text() {
    // A rule's keywords share most of its code, so a few of them are enough.
    let keywords = rules::all().flat_map(|rule| rule.keywords.iter().step_by(6));
    let repeated = keywords.flat_map(|keyword| [format!("{keyword}-"), (*keyword).to_owned()]);
    for unit in repeated.chain(PHRASES.iter().map(|phrase| expand(phrase, 1))) {
        let piece = unit.repeat(PIECE_BYTES / unit.len());
        let whole = piece.repeat(PIECES);
        // Other processes only ever add time, so the shortest of several runs is compared.
        let (mut for_pieces, mut for_whole) = (f64::MAX, f64::MAX);
        let is_linear = (0..10).any(|_| {
            for_pieces = for_pieces.min(seconds(&piece, PIECES));
            for_whole = for_whole.min(seconds(&whole, 1));
            for_whole < 3.0 * for_pieces
        });
        assert!(is_linear, "{unit:?} takes {:.1} times as long in one piece", for_whole / for_pieces);
    }
}
