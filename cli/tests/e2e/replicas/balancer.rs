//! Behind a load balancer, each request may meet another hub.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::thread;

use serde_json::Value;

use super::{metric, plain_pair};
use crate::support::{TestHub, Transcript, column, encode, uuid};

/// Gives its URL. Requests go to the hubs in turn.
fn balance(hubs: &[TestHub; 2]) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let addresses = hubs.each_ref().map(|hub| hub.address().to_owned());
    thread::spawn(move || {
        for (client, address) in listener.incoming().flatten().zip(addresses.into_iter().cycle()) {
            thread::spawn(move || forward_one_request(&client, &address));
        }
    });
    url
}

fn forward_one_request(mut client: &TcpStream, address: &str) -> io::Result<()> {
    let (mut reader, mut head) = (BufReader::new(client), String::new());
    while reader.read_line(&mut head)? > "\r\n".len() {}
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut hub = TcpStream::connect(address)?;
    write!(hub, "{}\r\nconnection: close\r\n\r\n", head.trim_end())?;
    io::copy(&mut reader.take(length.unwrap_or(0)), &mut hub)?;
    io::copy(&mut hub, &mut client)?;
    client.shutdown(Shutdown::Write)
}

/// The ids on every page of `path`, each page from the other hub.
fn ids_in_turn(hubs: &[TestHub; 2], path: &str, field: &str) -> Vec<String> {
    let (mut ids, mut cursor) = (Vec::new(), String::new());
    for hub in hubs.iter().cycle().take(100) {
        let page: Value = hub.get(&format!("{path}&limit=2&cursor={cursor}"));
        ids.extend(column(&page[field], "id"));
        let Some(next) = page["next_cursor"].as_str() else { return ids };
        cursor = encode(next);
    }
    panic!("the pages of {path} do not end")
}

#[test]
fn an_agent_and_its_pages_may_alternate_between_the_hubs() {
    let Some(hubs) = plain_pair() else { return };
    let mut laptop = hubs[0].machine("laptop");
    laptop.set("RELIC_URL", balance(&hubs));
    let mut transcripts = [1, 2, 3, 4, 5].map(|number| Transcript::claude(&uuid(number)));
    for (transcript, words) in transcripts.iter_mut().zip(1..) {
        laptop.write(transcript.user("heron").assistant(&"a heron ".repeat(words)).user("heron"));
    }
    assert_eq!(laptop.json(&["push", "--wait"])["rows_added"], 15);

    for round in 0..3 {
        let before = transcripts[0].jsonl().len();
        laptop.write(transcripts[0].user(&format!("heron round{round}")));
        let summary = laptop.json(&["push", "--wait"]);
        for hub in &hubs {
            assert_eq!(column(&hub.hits(&format!("round{round}")), "session"), [uuid(1)], "`--wait` covers both");
        }
        assert_eq!([&summary["files_opened"], &summary["rows_added"]], [1, 1]);
        assert_eq!(summary["bytes_read"], transcripts[0].jsonl().len() - before);
        // One request each, so they meet both hubs.
        for _ in &hubs {
            assert_eq!(laptop.json(&["push"])["files_opened"], 0);
        }
    }
    let hellos = r#"http_requests_total{route="/sync/v1/hello",method="POST",status="200"}"#;
    assert!(hubs.iter().all(|hub| metric(hub, hellos) >= 3));

    let session = format!("/sessions/{}?kind=text", uuid(1));
    let lists = [
        ("/search?q=heron", "hits", 18),
        ("/search?q=heron&sort=newest", "hits", 18),
        ("/search?q=heron&group=session", "hits", 5),
        ("/sessions?harness=claude", "sessions", 5),
        (session.as_str(), "rows", 6),
    ];
    for (path, field, length) in lists {
        let whole = column(&hubs[0].get(&format!("{path}&limit=200"))[field], "id");
        assert_eq!(whole.len(), length, "{path}");
        assert_eq!(ids_in_turn(&hubs, path, field), whole, "{path}");
    }
}
