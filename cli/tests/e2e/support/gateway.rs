//! A reverse proxy on loopback that records an agent's requests, and can turn them away or lose their answers.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Instant;

#[derive(Debug, Clone)]
pub struct Request {
    pub path: String,
    /// Unpacked.
    pub body: String,
    pub arrived: Instant,
}

pub enum Treatment {
    Forward,
    /// With `Retry-After: 1`.
    Answer(u16),
    /// The hub does the work, but the agent never hears of it.
    LoseAnswer,
    /// The hub gets it twice, and the agent hears the second answer.
    Repeat,
    /// The test takes it from here.
    HandOver(mpsc::Sender<Exchange>),
}

/// A request that an agent has made and waits on. Either end may be gone at any time, which is no error.
pub struct Exchange {
    agent: TcpStream,
    hub_address: String,
    request: Vec<u8>,
    /// Set once the request is sent.
    hub: Option<TcpStream>,
}

type Rule = Box<dyn FnMut(&Request) -> Treatment + Send>;

pub struct Gateway {
    pub url: String,
    shared: Arc<Mutex<(Rule, Vec<Request>)>>,
}

impl Gateway {
    pub fn before(hub_address: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let shared = Arc::new(Mutex::new((Box::new(|_: &Request| Treatment::Forward) as Rule, Vec::new())));
        let (hub_address, state) = (hub_address.to_owned(), Arc::clone(&shared));
        std::thread::spawn(move || {
            for agent in listener.incoming().flatten() {
                // An agent may hang up at any time.
                let _ = serve(agent, &hub_address, &state);
            }
        });
        Self { url, shared }
    }

    /// `rule` decides about each batch. Other requests are forwarded.
    pub fn treat_batches(&self, mut rule: impl FnMut(&Request) -> Treatment + Send + 'static) {
        self.treat(move |request| if request.is_batch() { rule(request) } else { Treatment::Forward });
    }

    pub fn treat(&self, rule: impl FnMut(&Request) -> Treatment + Send + 'static) {
        self.shared.lock().unwrap().0 = Box::new(rule);
    }

    pub fn treat_next_batch(&self, treatment: Treatment) {
        let mut once = Some(treatment);
        self.treat_batches(move |_| once.take().unwrap_or(Treatment::Forward));
    }

    pub fn intercept_next_batch(&self) -> mpsc::Receiver<Exchange> {
        let (sender, receiver) = mpsc::channel();
        self.treat_next_batch(Treatment::HandOver(sender));
        receiver
    }

    /// The requests since the last call.
    pub fn take_requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.shared.lock().unwrap().1)
    }
}

impl Request {
    pub fn is_batch(&self) -> bool {
        self.path == relic_proto::sync::BATCH_PATH
    }
}

impl Exchange {
    /// Does nothing the second time.
    pub fn send(&mut self) {
        self.send_share(1.0);
    }

    /// Sends only the start of the request, and never the rest.
    pub fn send_share(&mut self, share: f64) {
        let request = std::mem::take(&mut self.request);
        if !request.is_empty() {
            let part = &request[..(request.len() as f64 * share) as usize];
            self.hub = TcpStream::connect(&self.hub_address).and_then(|mut hub| hub.write_all(part).map(|()| hub)).ok();
        }
    }

    /// The status of the hub's answer, once there is one. 0 if the hub hung up.
    pub fn status(&self) -> Option<u16> {
        let (Some(hub), mut start) = (&self.hub, [0; "HTTP/1.1 200".len()]) else { return Some(0) };
        let peeked = hub.set_nonblocking(true).and_then(|()| hub.peek(&mut start));
        let _ = hub.set_nonblocking(false);
        if peeked.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock) {
            return None;
        }
        Some(String::from_utf8_lossy(&start["HTTP/1.1 ".len()..]).parse().unwrap_or(0))
    }

    /// Hangs up on both ends.
    pub fn cut(&mut self) {
        (self.request, self.hub) = (Vec::new(), None);
        let _ = self.agent.shutdown(Shutdown::Both);
    }

    /// Sends the request if need be, and gives the agent the answer.
    pub fn finish(&mut self) {
        self.send();
        if let Some(hub) = &mut self.hub {
            let _ = hub.set_read_timeout(Some(super::PATIENCE)).and_then(|()| io::copy(hub, &mut self.agent));
        }
        self.cut();
    }
}

fn serve(mut agent: TcpStream, hub_address: &str, shared: &Mutex<(Rule, Vec<Request>)>) -> io::Result<()> {
    let (mut reader, mut head) = (BufReader::new(&agent), String::new());
    while reader.read_line(&mut head)? > "\r\n".len() {}
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut packed = vec![0; length.ok_or(io::ErrorKind::InvalidData)?];
    reader.read_exact(&mut packed)?;
    let body = String::from_utf8(zstd::decode_all(&packed[..]).unwrap_or_else(|_| packed.clone())).unwrap();
    let request = Request { path: head.split(' ').nth(1).unwrap().to_owned(), body, arrived: Instant::now() };

    let treatment = {
        let (rule, requests) = &mut *shared.lock().unwrap();
        requests.push(request.clone());
        rule(&request)
    };
    let request = [head.trim_end().as_bytes(), b"\r\nconnection: close\r\n\r\n", &packed].concat();
    let forward = || {
        let (mut hub, mut answer) = (TcpStream::connect(hub_address)?, Vec::new());
        hub.write_all(&request)?;
        hub.read_to_end(&mut answer).map(|_| answer)
    };
    match treatment {
        Treatment::Forward => agent.write_all(&forward()?),
        Treatment::Repeat => forward().and_then(|_| agent.write_all(&forward()?)),
        Treatment::LoseAnswer => forward().map(drop),
        Treatment::HandOver(test) => {
            let exchange = Exchange { agent, hub_address: hub_address.to_owned(), request, hub: None };
            test.send(exchange).map_err(|_| io::ErrorKind::BrokenPipe.into())
        }
        Treatment::Answer(status) => {
            write!(agent, "HTTP/1.1 {status} No\r\nretry-after: 1\r\ncontent-length: 0\r\nconnection: close\r\n\r\n")
        }
    }
}
