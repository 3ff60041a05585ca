//! What a rule is, and the rules that go by a secret's surroundings.
//!
//! Raise [`crate::RULES_VERSION`] when what they find changes.

use std::ops::Range;

use crate::scan::Hit;
use crate::token::{self, Shape};
use crate::{assignment, browser, calls, command, database, fields, http, kubernetes, programs, prose, providers};

type Find = fn(&mut Hit) -> Option<Range<usize>>;
type Words = &'static [&'static str];
/// See [`crate::examples::expand`].
type Template = &'static str;

pub(crate) enum Matcher {
    /// The keyword is the secret's prefix.
    Token(Shape),
    /// The function reads the text around the keyword.
    Context(Find),
}

pub(crate) struct Rule {
    /// Stored in markers, so never renamed. Small letters and hyphens only.
    pub kind: &'static str,
    pub keywords: Words,
    pub matcher: Matcher,
    /// The secret stands between `«` and `»`.
    pub example: Template,
    #[cfg_attr(not(test), expect(dead_code, reason = "kept beside its rule, for the tests"))]
    pub near_miss: Template,
}

pub(crate) const fn token(
    kind: &'static str,
    keywords: Words,
    shape: Shape,
    example: Template,
    near_miss: Template,
) -> Rule {
    Rule { kind, keywords, matcher: Matcher::Token(shape), example, near_miss }
}

pub(crate) const fn context(
    kind: &'static str,
    keywords: Words,
    find: Find,
    example: Template,
    near_miss: Template,
) -> Rule {
    Rule { kind, keywords, matcher: Matcher::Context(find), example, near_miss }
}

/// Where rules overlap, the earlier one names the kind, so the specific come before the general.
pub(crate) fn all() -> impl Iterator<Item = &'static Rule> {
    providers::RULES.iter().chain(BY_SURROUNDINGS)
}

pub(crate) const COUNT: usize = providers::RULES.len() + BY_SURROUNDINGS.len();

#[rustfmt::skip]
const BY_SURROUNDINGS: &[Rule] = &[
    context("url-password", &["://", ":\\/\\/"], http::url_password, "postgres://shop:«{a14}»@db.internal:5432/shop",
        "http://localhost:5173/@vite/client"),
    context("url-password", &["@tcp(", "@unix(", "oracle:thin:", "oracle:oci:"], database::driver_string,
        "dsn shop:«{a14}»@tcp(db:3306)/shop", "%s:%s@tcp(%s)/shop"),
    context("bearer-token", &["bearer"], http::bearer, "Authorization: Bearer «{a40}»",
        "Authorization: Bearer $TOKEN"),
    context("authorization", &["authorization"], http::authorization, "Authorization: Basic «{a30}==»",
        "Authorization: Basic authentication"),
    context("cookie", &["cookie", " -b "], http::cookie, "Cookie: theme=dark; sid=«{a32}»", "Cookie: theme=dark"),
    context("command-password", &programs::NAMES, command::argument, "curl -u admin:«{a14}» localhost",
        "docker run --name mysql -u 1000:1000 -p80:80 web"),
    context("command-password", &[" -p "], command::after_user, "report -u ann -p «{a14}7» daily",
        "journalctl -u web -p err"),
    context("command-password", &["echo ", "printf ", "<<<"], command::input, "echo «{a14}» | sudo -S id",
        "echo done | sudo tee log"),
    context("command-password", &["identified "], database::identified_by, "CREATE USER ann IDENTIFIED BY '«{a14}»'",
        "a row is identified by its key"),
    context("password", &["password", "passwd", "passphrase", "passcode", "pass", "pwd", "psk", "pw:", "pw=", "pw ",
        "pw\"", "密码", "密碼", "口令", "パスワード", "비밀번호", "รหัสผ่าน", "พาสเวิร์ด"],
        assignment::find, "DB_PASSWORD=«{a14}»", "password = get_password()"),
    context("password", &["pgpass", ":*:", ":5432:", ":5433:", ":5439:", ":6432:", ":6543:"], database::pgpass,
        "entry db.internal:5432:shop:ann:«{a14}»", "127.0.0.1:5432:5432"),
    context("password", &["credentials", "creds", "login", "log in ", "sign in ", "/password", "_auth",  "账号密码"],
        prose::login_pair, "log in with ann / «{a14}7»", "log in with Google / GitHub"),
    context("password", &calls::NAMES, calls::password_argument, "new PDO($dsn, 'ann', '«{a14}»')",
        "new PDO($dsn, $user, $password)"),
    context("password", &["element: ", "selector: ", "target: ", "ref: ", "uid: ", "action: type"], browser::tool_input,
        "submit: true\nelement: Password box\ntext: «{a14}»\nslowly: false", "element: Search box\ntext: passwords"),
    context("password", &[".fill(", ".type(", "keys(", "sequentially(", ").value = ", "textbox \"",
         "textbox \\", "typed \"", "filled "], browser::echo, "page.getByLabel('Password').fill('«{a14}»')",
         "page.getByLabel('Name').fill('Ann')"),
    context("secret", &["secret", "token", "key", "key-data", "credential", "credentials", "auth", "_pat", "_salt",
        "sig", "signature", "密钥", "密鑰", "秘钥", "金鑰", "私钥", "令牌", "キー", "トークン", "토큰", "คีย์", "โทเค็น",
        "โทเคน", "รหัส"], assignment::find, "API_KEY=«{a32}»", "max_tokens: 4096"),
    context("secret", &["kind: Secret", "\"Secret\""], kubernetes::secret_data,
        "apiVersion: v1\nkind: Secret\ndata:\n  dsn: «{a24}»\ntype: Opaque", "kind: SecretStore\ndata:\n  dsn: {a24}"),
    context("secret", &["SecureString", "sensitive"], fields::marked_value,
        "Name: /shop/dsn\nType: SecureString\nValue: «{a24}»\nVersion: 1", "Type: String\nValue: {a24}"),
    context("secret", &["AKIA", "ASIA", "aws-access-key]"], token::aws_secret_after_id,
        "AKIAXXXXXXXXXXXXXXXX,«{a40}»", "ASIA {a40}"),
];
