//! The labelled forms in `fixtures/`.

use std::ops::Range;

use crate::Redactor;
use crate::examples::expand;

/// Made up in the ways that people and password managers make them.
#[rustfmt::skip]
const PASSWORDS: &[&str] = &[
    "Harbour#2031", "tr0ub4dor", "Winter2031!", "k9Lm2xQv7RtZ", "mango_tree77", "P@ssw0rd1", "otter1987", "Zx9!fK2^pL",
    "Blue-Kettle-42", "qwerty123", "S3cure*Shop",
];

struct Form {
    text: String,
    secrets: Vec<Range<usize>>,
}

fn forms(file: &str) -> Vec<Form> {
    let lines = file.lines().filter(|line| !line.is_empty() && !line.starts_with("## "));
    let form = |(line, number): (&str, usize)| {
        let line = line.replace('⏎', "\n").replace('⇥', "\t").replace("{p}", PASSWORDS[number % PASSWORDS.len()]);
        let mut form = Form { text: String::new(), secrets: Vec::new() };
        for (index, piece) in expand(&line, number as u64).split(['«', '»']).enumerate() {
            if index % 2 == 1 {
                form.secrets.push(form.text.len()..form.text.len() + piece.len());
            }
            form.text.push_str(piece);
        }
        form
    };
    lines.zip(0..).map(form).collect()
}

/// Counts the forms in which nothing is left of any secret. Prints the others.
fn count_caught(forms: &[Form]) -> usize {
    let is_caught = |form: &&Form| {
        assert!(!form.secrets.is_empty(), "no secret is marked in {}", form.text);
        let findings = Redactor::default().find(&form.text);
        let is_removed = |index: usize| findings.iter().any(|finding| finding.range.contains(&index));
        let is_caught = form.secrets.iter().cloned().flatten().all(is_removed);
        if !is_caught {
            println!("missed: {:?}", form.text);
        }
        is_caught
    };
    let caught = forms.iter().filter(is_caught).count();
    println!("caught {caught} of {}", forms.len());
    caught
}

/// The findings that touch no secret.
fn false_findings(forms: &[Form]) -> Vec<String> {
    let mut wrong = Vec::new();
    for Form { text, secrets } in forms {
        for finding in Redactor::default().find(text) {
            if !secrets.iter().any(|secret| secret.start < finding.range.end && finding.range.start < secret.end) {
                wrong.push(format!("{:?} in {text:?}", &text[finding.range]));
            }
        }
    }
    wrong
}

const SECRETS: &str = include_str!("../../fixtures/secrets.txt");

const LATER_SECRETS: &str = include_str!("../../fixtures/later_secrets.txt");

#[test]
fn at_least_95_percent_of_the_labelled_secrets_go() {
    let batches = [SECRETS, LATER_SECRETS].map(forms);
    let total: usize = batches.iter().map(Vec::len).sum();
    let caught: usize = batches.iter().map(|forms| count_caught(forms)).sum();
    assert!(total >= 300 && caught * 100 >= total * 95, "{caught} of {total}");
}

#[test]
fn the_text_around_the_labelled_secrets_stays() {
    assert_eq!(false_findings(&forms(SECRETS)), [""; 0]);
}

#[test]
fn labelled_code_and_ordinary_text_stay() {
    let forms = forms(include_str!("../../fixtures/ordinary.txt"));
    let wrong = false_findings(&forms);
    println!("{} findings in {} forms", wrong.len(), forms.len());
    assert_eq!(wrong, [""; 0]);
}

/// Every place where a row may be cut, since the rules index into the text near their keywords.
#[test]
fn no_form_that_is_cut_short_panics_or_changes_when_redacted_twice() {
    for form in forms(SECRETS) {
        for (index, _) in form.text.char_indices() {
            for part in [&form.text[..index], &form.text[index..]] {
                let once = super::redacted(&Redactor::default(), part);
                assert_eq!(Redactor::default().find(&once), [], "{once:?}");
            }
        }
    }
}
