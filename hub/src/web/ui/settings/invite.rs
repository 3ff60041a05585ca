//! Invitations. The answer holds a secret, so it is a page rather than a redirect.

use maud::{Markup, html};
use relic_proto::api::{Invite, NewInvite};
use relic_proto::shell;

use super::{MACHINES, PEOPLE, Tab, how_to_get, mistake, required, tokens};
use crate::auth::identity::{Scope, invites};
use crate::error::{Error, Result};
use crate::query::read::Params;
use crate::web::ui::{Page, Viewer, parts};

/// How long an invitation may last, in seconds. The first is the default.
const LIFETIMES: [(&str, &str); 4] =
    [("86400", "1 day"), ("3600", "1 hour"), ("604800", "7 days"), ("2592000", "30 days")];

pub async fn machine(viewer: Viewer) -> Result<Page> {
    invites::inviter(&viewer.caller)?;
    submit(&viewer, MACHINES).await
}

pub async fn person(viewer: Viewer) -> Result<Page> {
    viewer.caller.user_with(Scope::Admin)?;
    submit(&viewer, PEOPLE).await
}

/// Answers with the invitation, or after a mistake with the form again.
async fn submit(viewer: &Viewer, tab: Tab) -> Result<Page> {
    let error = match create(viewer, tab).await {
        Ok(page) => return Ok(page),
        Err(error) => mistake(error)?,
    };
    let (params, form) = (Params::default(), form(viewer, tab, Some(&error)));
    let page = match tab == PEOPLE {
        true => tokens::people_with(viewer, &params, &form).await?,
        false => tokens::machines_with(viewer, &params, &form).await?,
    };
    Ok(page.with_status(error.status))
}

async fn create(viewer: &Viewer, tab: Tab) -> Result<Page> {
    let fields = &viewer.form;
    let url = fields.one("url")?.map(|url| url.trim().trim_end_matches('/').to_owned());
    if url.as_deref().is_some_and(|url| shell::quote(url).is_none()) {
        return Err(Error::bad_request("the address holds a control character"));
    }
    let request = NewInvite {
        user: if tab == PEOPLE { Some(required(fields, "user")?.trim().to_owned()) } else { None },
        url,
        allow_http: fields.one("allow_http")?.is_some(),
        expires_in_seconds: fields.parsed("expires")?,
    };
    let invite = invites::create(&viewer.auth, &viewer.caller, request).await?;
    Ok(tab.page(viewer, &made(viewer, tab, &invite)))
}

fn made(viewer: &Viewer, tab: Tab, invite: &Invite) -> Markup {
    let flag = if invite.needs_allow_http { " --allow-http" } else { "" };
    let line = format!("relic join {} {}{flag}", shell::quote(&invite.url).unwrap_or_default(), invite.code);
    let until = invite.expires.to_zoned(viewer.zone.clone());
    html! {
        section.card.confirm aria-labelledby="invitation" {
            header { h2 #invitation { "The invitation is ready" } }
            div.body {
                p {
                    "Run this on a machine of " @if invite.is_new_user { "the new user " } strong { (parts::name(&invite.user)) }
                    ". It works once, until " (until.strftime("%-d %b %Y, %H:%M %Z")) "."
                }
                (parts::copyable("the line that joins", &line))
                p.muted.small { "It is shown only now. Whoever runs it can read and push as " (parts::name(&invite.user)) ", so send it privately." }
                div.toolbar { a.button href=(tab.path) { "Done" } }
            }
        }
    }
}

/// The form for a new invitation. After a mistake, it holds what was sent.
pub fn form(viewer: &Viewer, tab: Tab, error: Option<&Error>) -> Markup {
    let sent = |name| viewer.form.all(name).next();
    let title = if tab == PEOPLE { "Invite a person" } else { "Add a machine" };
    let is_local = viewer.auth.config.listen.ip().is_loopback();
    html! {
        section.card aria-labelledby="invite" {
            header { h2 #invite { (title) } }
            @if invites::inviter(&viewer.caller).is_err() {
                p.body.muted { span { (parts::sentence(&format!("this needs a token with the `push` scope: {}", how_to_get(Scope::Push)))) } }
            } @else {
                form.body method="post" action={ (tab.path) "#invite" } {
                    (viewer.proof())
                    @if let Some(error) = error { (parts::problem(&error.message)) }
                    @if tab == PEOPLE {
                        label.field {
                            "User name, which can't change later"
                            input name="user" required autocapitalize="none" autocomplete="off" placeholder="grace" value=[sent("user")];
                        }
                    }
                    label.field {
                        "The hub's address from there"
                        input type="url" name="url" value=[sent("url")] required[is_local]
                            placeholder=(if is_local { "https://hub.example.com" } else { "Where the hub listens" });
                    }
                    @if is_local {
                        p.muted.small { "This hub listens only on its own machine. Name a proxy or tunnel that leads to it, or start it with " code { "--listen" } "." }
                    }
                    (parts::choice("Good for", "expires", &LIFETIMES, &viewer.form))
                    label.check.small {
                        input type="checkbox" name="allow_http" value="true" checked[sent("allow_http").is_some()];
                        "Allow plain HTTP, as on a tailnet"
                    }
                    button.primary { "Make an invitation" }
                }
            }
        }
    }
}
