mod chunks;
#[cfg(feature = "local-model")]
mod download;
mod endpoint;
#[cfg(feature = "local-model")]
mod models;
mod server;

use crate::{Embedder, Engine, Error, Settings};

async fn open(settings: &Settings) -> Result<Embedder, Error> {
    Embedder::open(settings, |_| {}).await
}

#[track_caller]
fn setting_error<T>(outcome: Result<T, Error>) -> String {
    match outcome.err() {
        Some(Error::Setting(message)) => message,
        other => panic!("expected an error in the settings, found {other:?}"),
    }
}

#[track_caller]
fn unavailable_error<T>(outcome: Result<T, Error>) -> String {
    match outcome.err() {
        Some(Error::Unavailable(message)) => message,
        other => panic!("expected a passing failure, found {other:?}"),
    }
}

#[test]
fn the_setting_is_parsed_and_shown_without_secrets() {
    for (given, shown) in [
        (" MiniLM ", "minilm"),
        ("embeddinggemma", "embeddinggemma"),
        ("off", "off"),
        ("https://me:secret@gpu.example:8443/V1?key=secret", "https://gpu.example:8443/V1"),
    ] {
        assert_eq!(given.parse::<Engine>().unwrap().to_string(), shown);
    }
    for given in ["", "bert", "localhost:11434", "file:///model"] {
        assert!(setting_error(given.parse::<Engine>()).contains("expected minilm"));
    }
}

#[cfg(not(feature = "local-model"))]
#[tokio::test]
async fn a_build_without_local_models_says_so() {
    assert!(setting_error(open(&Settings::default()).await).contains("local-model"));
}
