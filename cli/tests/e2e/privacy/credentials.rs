//! Tokens, rows and sign-in links reach no proxy and no log unasked.

use crate::support::{Gateway, Machine, TestHub, Transcript, assert_contains, python_with, uuid};

/// A machine with one session, whose hub is plain HTTP and not loopback by its spelling, and a proxy before that hub.
fn plain_http(hub: &TestHub) -> (Machine, Gateway) {
    let mut laptop = hub.machine("laptop");
    laptop.set("RELIC_URL", hub.url.replace("127.0.0.1", "0.0.0.0"));
    laptop.write(Transcript::claude(&uuid(1)).user("a heron"));
    (laptop, Gateway::before(hub.address()))
}

#[test]
fn plain_http_goes_through_no_proxy_of_the_system() {
    let hub = TestHub::start();
    let (mut laptop, proxy) = plain_http(&hub);
    for variable in ["HTTP_PROXY", "http_proxy", "ALL_PROXY"] {
        laptop.set(variable, &proxy.url);
    }
    laptop.ok(&["push", "--allow-http"]);
    assert_eq!((proxy.take_requests().len(), hub.get("/status")["sessions"].as_u64()), (0, Some(1)));
}

#[test]
fn plain_http_goes_through_a_proxy_that_was_named_for_it() {
    let hub = TestHub::start();
    let (mut laptop, proxy) = plain_http(&hub);
    laptop.set("RELIC_HTTP_PROXY", &proxy.url).ok(&["push", "--allow-http"]);
    assert!(proxy.take_requests().iter().any(|request| request.body.contains("a heron")));
}

#[test]
fn up_writes_no_sign_in_link_into_a_log() {
    let mut hub = TestHub::start_on(Machine::new("laptop"), &["up"]);
    hub.process.wait_for("Pushing as");
    assert_contains(&hub.logs(), "`relic open` signs a browser in");
    assert!(!hub.logs().contains("relicinv_"), "{}", hub.logs());
}

#[test]
fn up_shows_a_sign_in_link_on_a_terminal() {
    const ON_A_TERMINAL: &str = "
import os, pty, subprocess, sys
screen, terminal = pty.openpty()
up = subprocess.Popen(sys.argv[1:], stdout=terminal)
os.close(terminal)
print(next(line for line in open(screen) if 'Dashboard: ' in line))
up.kill()";
    let Some(python) = python_with("pty") else { return };
    let mut hub = TestHub::start();
    hub.stop();
    let up = [env!("CARGO_BIN_EXE_relic"), "up", "--listen", "127.0.0.1:0"];
    let shown = hub.host.program(python).args(["-c", ON_A_TERMINAL]).args(up).output().unwrap();
    assert_contains(&String::from_utf8_lossy(&shown.stdout), "/ui/sign-in?code=relicinv_");
}

#[test]
fn no_answer_allows_another_origin() {
    let hub = TestHub::start();
    for (method, path) in [("GET", "/search?q=a"), ("GET", "/ui"), ("OPTIONS", "/search"), ("OPTIONS", "/mcp")] {
        let request =
            hub.request(method.parse().unwrap(), path, Some(&hub.token)).header("Origin", "https://example.com");
        let headers = crate::support::Answer::of(request.header("Access-Control-Request-Method", "GET")).headers;
        assert!(headers.keys().all(|name| !name.as_str().starts_with("access-control-")), "{path}: {headers:?}");
    }
}
