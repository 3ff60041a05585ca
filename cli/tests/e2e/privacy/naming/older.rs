//! Rules on folders beside relic 0.1, which has none.

use super::{PROMISE, Pair, assert_lacks};
use crate::support::{Machine, TestHub, assert_contains, released_binary, todays_binary};

#[test]
fn the_released_agent_holds_back_what_it_can_and_the_hub_keeps_the_rest_private() {
    let Some(released) = released_binary() else { return };
    let mut pair = Pair::new();
    pair.checkout("clients/bank", "acme/bank");
    pair.checkout("mono", "acme/mono");
    pair.work("clients/bank", "bank");
    pair.work("mono", "mono");
    pair.work("shop", "shop");
    pair.laptop.install(released).push();

    let desk = pair.hub.machine_with(&pair.olga, "desk");
    let said = desk.ok(&["share", &pair.at("clients/**"), "off"]).stdout;
    assert_contains(&said, "laptop runs relic 0.1");
    assert_lacks(&said, PROMISE);
    desk.ok(&["share", &pair.at("*/secrets"), "off"]);
    assert_eq!(pair.shared(), ["mono", "shop"]);

    pair.work("clients/bank", "hidden");
    pair.work("clients/new", "sent");
    pair.laptop.push();
    pair.work("mono/secrets", "sent");
    assert_eq!(pair.sent(), ["bank", "mono", "sent", "sent", "shop"]);
    assert_eq!(pair.shared(), ["shop"]);

    pair.laptop.install(&todays_binary()).push();
    assert_contains(&desk.ok(&["share", &pair.at("clients/**"), "off"]).stdout, PROMISE);
}

#[test]
fn the_released_command_turns_the_project_here_off() {
    let Some(released) = released_binary() else { return };
    let mut pair = Pair::new();
    pair.checkout("ledger", "acme/bank");
    pair.work("ledger", "before");
    pair.laptop.install(released).push();
    pair.share_in("ledger", &[".", "off"]);
    pair.work("ledger", "hidden");
    assert_eq!((pair.sent().len(), pair.shared().len()), (1, 0));
}

#[test]
fn the_released_hub_takes_every_spelling_but_a_glob_of_folders_and_gets_no_promise() {
    let Some(released) = released_binary() else { return };
    let mut host = Machine::new("hub");
    host.install(released);
    let pair = Pair::on(TestHub::start_on(host, &["hub"]));
    for (folder, remote) in [("a", "acme/one"), ("b", "acme/two"), ("ledger", "acme/bank"), ("shop", "acme/shop")] {
        pair.checkout(folder, remote);
        pair.work(folder, &remote[5..]);
    }
    pair.laptop.push();
    for spelling in ["./a", "git@git.example:acme/two.git", "ledger"] {
        assert_lacks(&pair.share(&[spelling, "off"]), PROMISE);
    }
    assert_eq!(pair.shared(), ["shop"]);
    assert_contains(&pair.laptop.fails(1, &["share", "~/w/**", "off"]), "the hub is too old");
    assert_contains(&pair.laptop.fails(1, &["share", "--remove", "ledger"]), "the hub is too old");
}
