use std::sync::{Mutex, mpsc};

use serde_json::{Value, json};

use super::server::{Reply, Request, Server};
use super::{open, setting_error, unavailable_error};
use crate::{Embedder, Settings};

fn settings(server: &Server) -> Settings {
    Settings { engine: server.url.parse().unwrap(), model: Some("tiny".to_owned()), ..Settings::default() }
}

fn inputs(request: &Request) -> Vec<String> {
    serde_json::from_value(serde_json::from_slice::<Value>(&request.body).unwrap()["input"].take()).unwrap()
}

/// A text's vector is `[its length, 1]`, and the last comes first.
fn embeddings(request: &Request) -> Reply {
    let item = |(index, text): (usize, &String)| match text.as_str() {
        "null" => json!({ "index": index, "embedding": [null, 1] }),
        "zero" => json!({ "index": index, "embedding": [0, 0] }),
        _ => json!({ "index": index, "embedding": [text.len(), 1] }),
    };
    Reply::new(
        200,
        json!({ "data": inputs(request).iter().enumerate().rev().map(item).collect::<Vec<_>>() }).to_string(),
    )
}

fn length_in(vector: &[f32]) -> usize {
    assert!((vector[0].hypot(vector[1]) - 1.0).abs() < 1e-6);
    (vector[0] / vector[1]).round() as usize
}

/// The server works for `open`, and from then on answers with `later`.
async fn opened(later: impl Fn(&Request, usize) -> Reply + Send + Sync + 'static) -> (Server, Embedder) {
    let server =
        Server::start(move |request, count| if count == 0 { embeddings(request) } else { later(request, count) });
    let embedder = open(&Settings { api_key: Some("sk-secret".to_owned()), ..settings(&server) }).await.unwrap();
    (server, embedder)
}

#[tokio::test]
async fn documents_go_in_batches_and_come_back_in_order() {
    let (server, embedder) = opened(|request, _| embeddings(request)).await;
    let texts: Vec<String> = (1..=70).map(|length| "x".repeat(length)).collect();
    let vectors = embedder.embed_documents(&texts).await.unwrap();

    assert!(vectors.iter().map(|vector| length_in(vector.as_ref().unwrap())).eq(1..=70));
    assert_eq!(embedder.dimensions(), 2);
    assert_eq!(server.requests().iter().map(|request| inputs(request).len()).collect::<Vec<_>>(), [1, 32, 32, 6]);
    assert_eq!(server.headers("authorization"), ["Bearer sk-secret"; 4]);
}

#[tokio::test]
async fn the_id_follows_the_model_and_prefixes_but_not_the_address() {
    let server = Server::start(|request, _| embeddings(request));
    let plain = open(&settings(&server)).await.unwrap();
    for path in ["/", "/v1", "/v1/", "/v1/embeddings"] {
        let moved = Settings { engine: format!("{}{path}", server.url).parse().unwrap(), ..settings(&server) };
        assert_eq!(open(&moved).await.unwrap().model_id(), plain.model_id());
    }
    assert!(server.requests().iter().all(|request| request.path == "/v1/embeddings"));

    let gemma = Settings { model: Some("embeddinggemma:300m".to_owned()), ..settings(&server) };
    let usual = open(&gemma).await.unwrap();
    usual.embed_query("why").await.unwrap();
    assert_eq!(inputs(&server.requests().pop().unwrap()), ["task: search result | query: why"]);
    usual.embed_documents(&["because"]).await.unwrap();
    assert_eq!(inputs(&server.requests().pop().unwrap()), ["title: none | text: because"]);
    let bare = open(&Settings { document_prefix: Some(String::new()), ..gemma }).await.unwrap();
    assert_ne!(bare.model_id(), usual.model_id());
    assert!(setting_error(open(&Settings { model: None, ..settings(&server) }).await).contains("name of its model"));
}

#[tokio::test]
async fn a_bad_text_costs_only_itself() {
    let (_server, embedder) = opened(|request, _| {
        let has = |text: &str| inputs(request).iter().any(|input| input == text);
        match (has("long"), has("crash"), has("nan")) {
            (true, ..) => Reply::new(400, r#"{"error":{"message":"too\u001b long"}}"#),
            (_, true, _) => Reply::new(500, "input is too large"),
            (.., true) => Reply::new(200, r#"{"data":[{"index":0,"embedding":[NaN,1]}]}"#),
            _ => embeddings(request),
        }
    })
    .await;
    let texts = ["a", "long", "bb", "crash", "null", "zero", "nan", "ccc"];
    let vectors = embedder.embed_documents(&texts).await.unwrap();

    let lengths: Vec<_> = vectors.iter().map(|vector| vector.as_deref().ok().map(length_in)).collect();
    assert_eq!(lengths, [Some(1), None, Some(2), None, None, None, None, Some(3)]);
    assert_eq!(vectors[1].as_ref().unwrap_err().0, "it answered 400 Bad Request: too  long");
}

#[tokio::test]
async fn a_broken_server_is_not_blamed_on_the_texts() {
    for (status, body, expected) in [
        (400, "no model is loaded", "no model is loaded"),
        (500, "out of memory", "out of memory"),
        (200, "<html>", "not a list of embeddings"),
        (200, r#"{"data":[]}"#, "0 vectors for 1 texts"),
        (200, r#"{"data":[{"index":7,"embedding":[1,1]}]}"#, "not numbered"),
        (200, r#"{"data":[{"index":0,"embedding":[0,0]}]}"#, "all zeros"),
    ] {
        let (_server, embedder) = opened(move |_, _| Reply::new(status, body)).await;
        for texts in [&["a"][..], &["a", "b"]] {
            let message = unavailable_error(embedder.embed_documents(texts).await);
            assert!(message.contains(expected), "{message}");
        }
    }
}

#[tokio::test]
async fn what_needs_a_person_is_not_tried_again() {
    let elsewhere = Server::start(|request, _| embeddings(request));
    for (status, body, expected) in [
        (401, r#"{"error":"wrong key sk-secret"}"#, "401 Unauthorized: wrong key [key]"),
        (307, "", "307 Temporary Redirect"),
        (200, r#"{"data":[{"index":0,"embedding":[1,2,3]}]}"#, "3 dimensions, not 2"),
    ] {
        let location = format!("location: {}", elsewhere.url);
        let (server, embedder) = opened(move |_, _| Reply::new(status, body).with(&location)).await;
        let message = setting_error(embedder.embed_documents(&["a"]).await);
        assert!(message.contains(expected), "{message}");
        assert_eq!((server.requests().len(), elsewhere.requests().len()), (2, 0));
    }
}

#[tokio::test]
async fn passing_failures_are_tried_again_within_limits() {
    let (server, embedder) = opened(|request, count| match count {
        1 => Reply::new(429, "").with("retry-after: 0"),
        2 => Reply { break_after: Some(5), ..embeddings(request) },
        4 => embeddings(request),
        5 => Reply::new(429, "").with("retry-after: 3600"),
        _ => Reply::new(503, "loading"),
    })
    .await;
    assert!(embedder.embed_documents(&["a"]).await.unwrap()[0].is_ok());
    assert!(unavailable_error(embedder.embed_documents(&["a"]).await).contains("429"));
    assert_eq!(server.requests().len(), 6);
    assert!(unavailable_error(embedder.embed_documents(&["a"]).await).contains("loading"));
    assert_eq!(server.requests().len(), 10);
}

#[tokio::test]
async fn a_query_gives_up_on_a_silent_server() {
    let (_until_the_test_ends, gate) = mpsc::channel::<()>();
    let gate = Mutex::new(gate);
    let (server, embedder) = opened(move |request, _| {
        let _ = gate.lock().unwrap().recv();
        embeddings(request)
    })
    .await;
    assert!(unavailable_error(embedder.embed_query("why").await).contains("did not answer in time"));
    assert!(server.requests().len() <= 3, "one request opens, and a query makes two");
}
