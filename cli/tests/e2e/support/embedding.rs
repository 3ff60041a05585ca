//! Engines for search by meaning: an endpoint on loopback whose vectors are known, and the real MiniLM.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex};

use serde_json::{Value, json};

use super::{Machine, TestHub, eventually};

const DIMENSIONS: usize = 256;
/// Words that mean the same to the mock. Any other word means only itself.
const SYNONYMS: &[&[&str]] = &[
    &["car", "automobile", "รถยนต์", "汽车"],
    &["doctor", "physician"],
    &["ship", "vessel"],
    &["repair", "mend"],
    &["forest", "woodland"],
];

/// An OpenAI-compatible `/v1/embeddings`. A text's vector is the sum of its words', which depend on the model.
pub struct MockEndpoint {
    pub url: String,
    shared: Arc<(Mutex<Mock>, Condvar)>,
}

#[derive(Default)]
struct Mock {
    texts: Vec<String>,
    authorization: Option<String>,
    refusal: Option<u16>,
    is_stalled: bool,
}

impl MockEndpoint {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = Self { url: format!("http://{}/v1", listener.local_addr().unwrap()), shared: Arc::default() };
        let shared = endpoint.shared.clone();
        std::thread::spawn(move || {
            for hub in listener.incoming().flatten() {
                let shared = shared.clone();
                std::thread::spawn(move || serve(hub, &shared));
            }
        });
        endpoint
    }

    /// A machine for a hub that embeds here.
    pub fn host(&self, model: &str) -> Machine {
        let mut host = Machine::new("hub");
        host.set("RELIC_EMBED", &self.url).set("RELIC_EMBED_MODEL", model).write_config(ALWAYS_EMBED);
        host
    }

    /// What was sent since the last call, answered or not.
    pub fn take_texts(&self) -> Vec<String> {
        std::mem::take(&mut self.shared.0.lock().unwrap().texts)
    }

    pub fn last_authorization(&self) -> Option<String> {
        self.shared.0.lock().unwrap().authorization.clone()
    }

    /// Answers with this status, and an error that quotes the request, until it is unset.
    pub fn refuse(&self, status: Option<u16>) {
        self.shared.0.lock().unwrap().refusal = status;
    }

    /// Holds every answer back, until it is unset.
    pub fn stall(&self, is_stalled: bool) {
        self.shared.0.lock().unwrap().is_stalled = is_stalled;
        self.shared.1.notify_all();
    }
}

fn serve(mut hub: TcpStream, (mock, released): &(Mutex<Mock>, Condvar)) -> io::Result<()> {
    let (mut reader, mut head) = (BufReader::new(&hub), String::new());
    while reader.read_line(&mut head)? > "\r\n".len() {}
    let header = |name| head.lines().find_map(|line| line.strip_prefix(name));
    let mut body = vec![0; header("content-length: ").ok_or(io::ErrorKind::InvalidData)?.parse().unwrap()];
    reader.read_exact(&mut body)?;
    let request: Value = serde_json::from_slice(&body)?;
    let texts: Vec<String> = serde_json::from_value(request["input"].clone())?;

    let mut mock = mock.lock().unwrap();
    mock.texts.extend(texts.iter().cloned());
    mock.authorization = header("authorization: ").map(str::to_owned);
    let refusal = released.wait_while(mock, |mock| mock.is_stalled).unwrap().refusal;
    let embedded = texts.iter().map(|text| json!({"embedding": vector(request["model"].as_str().unwrap(), text)}));
    let answer = match refusal {
        Some(_) => json!({"error": {"message": format!("out of order, for {}", texts[0])}}),
        None => json!({"data": embedded.collect::<Vec<_>>()}),
    };
    let (status, answer) = (refusal.unwrap_or(200), answer.to_string());
    write!(hub, "HTTP/1.1 {status} So\r\ncontent-length: {}\r\nconnection: close\r\n\r\n{answer}", answer.len())
}

fn vector(model: &str, text: &str) -> Vec<i32> {
    let mut sum = vec![0; DIMENSIONS];
    for word in text.to_lowercase().split_whitespace() {
        let concept = SYNONYMS.iter().find(|words| words.contains(&word)).map_or(word, |words| words[0]);
        let mut hasher = DefaultHasher::new();
        (model, concept).hash(&mut hasher);
        let mut random = fastrand::Rng::with_seed(hasher.finish());
        sum.iter_mut().for_each(|value| *value += if random.bool() { 1 } else { -1 });
    }
    sum
}

/// Tests must not wait for a laptop's charger.
const ALWAYS_EMBED: &str = "[embed]\non_battery = true\n";

/// Sets a hub's machine to the real MiniLM. `source` is its folder, or `download`.
pub fn use_minilm(host: &mut Machine, source: &str) {
    host.unset("RELIC_EMBED").write_config(ALWAYS_EMBED);
    if source != "download" {
        host.set("RELIC_EMBED_FOLDER", std::fs::canonicalize(source).expect("RELIC_TEST_MINILM names a folder"));
        return;
    }
    let for_downloads = ["HF_HOME", "HF_ENDPOINT", "SSL_CERT_FILE", "SSL_CERT_DIR", "HTTPS_PROXY", "NO_PROXY"];
    for (name, value) in std::env::vars().filter(|(name, _)| for_downloads.contains(&name.to_uppercase().as_str())) {
        host.set(&name, value);
    }
}

impl TestHub {
    /// Waits for this `state` of search by meaning, and gives the status.
    pub fn wait_for_embedding(&self, state: &str) -> Value {
        let probe = || Some(self.get("/status")).filter(|status| status["embedding"]["state"] == state);
        eventually(&format!("search by meaning to be {state}"), probe)
    }
}
