//! Programs that take a secret in a flag whose name does not say so, or by its place among the arguments.

use Takes::{Argument, Flag, FlagWith, Joined, LastWith, Logon, Pair};

pub(crate) enum Takes {
    /// After one of these flags, or joined to it.
    Flag(&'static [&'static str]),
    /// The same, but only in a command that holds this word.
    FlagWith(&'static [&'static str], &'static str),
    /// Only joined to the flag: alone, the flag asks for the password.
    Joined(&'static str),
    /// In `USER:PASSWORD` after one of these flags, with this separator.
    Pair(&'static [&'static str], u8),
    /// As the argument with this number, not counting flags.
    Argument(usize),
    /// As the last argument, when a flag holds this letter.
    LastWith(u8),
    /// In Oracle's `USER/PASSWORD@DATABASE`.
    Logon,
}

pub(crate) struct Program {
    /// With its subcommand. A closing space means that no longer name counts, as `mysqldump` does for `mysql`.
    pub name: &'static str,
    pub takes: Takes,
    /// The flags without a value, which may come first in a cluster such as `-sSu`.
    pub switches: &'static str,
}

const fn program(name: &'static str, takes: Takes) -> Program {
    Program { name, takes, switches: "" }
}

const P: Takes = Flag(&["-p"]);
const CAPITAL_P: Takes = Flag(&["-P"]);

#[rustfmt::skip]
pub(crate) const PROGRAMS: &[Program] = &[
    Program { name: "curl", takes: Pair(&["-u", "-U", "--user", "--proxy-user", "-E", "--cert"], b':'),
        switches: "fgGiIjJkLnNOqRsSvZ46#" },
    program("http ", Pair(&["-a", "--auth"], b':')),
    program("https ", Pair(&["-a", "--auth"], b':')),
    program("etcdctl", Pair(&["--user"], b':')),
    program("lftp", Pair(&["-u"], b',')),
    program("smbclient", Pair(&["-U", "--user"], b'%')),
    program("create secret generic", Pair(&["--from-literal"], b'=')),

    program("mysql", Joined("-p")),
    program("mariadb", Joined("-p")),
    program("mongo", P),
    program("cqlsh", P),
    program("cypher-shell", P),
    program("beeline", P),
    program("supabase ", P),
    program("redis-", Flag(&["-a"])),
    program("valkey-", Flag(&["-a"])),
    program("> AUTH ", Argument(1)),
    program("isql ", Argument(3)),
    program("sqlcmd", CAPITAL_P),
    program("bcp ", CAPITAL_P),
    program("tsql ", CAPITAL_P),
    program("vsql ", Flag(&["-w"])),
    program("sqlplus", Logon),
    program("expdp ", Logon),
    program("impdp ", Logon),
    program("mosquitto_", CAPITAL_P),
    program("rabbitmqctl add_user", Argument(2)),
    program("rabbitmqctl change_password", Argument(2)),
    Program { name: "ldap", takes: Flag(&["-w"]), switches: "xvLZ" },

    program("docker login", P),
    program("podman login", P),
    program("buildah login", P),
    program("skopeo login", P),
    program("oras login", P),
    program("registry login", P),
    program("az login", P),
    program("acr login", P),
    program("oc login", P),
    program("cf login", P),
    program("cf auth", Argument(2)),
    program("vault login", Argument(1)),
    program("cargo login", Argument(1)),
    program("twine upload", P),
    program("uv publish", Flag(&["-p", "-t"])),
    program("nuget push", Flag(&["-k"])),
    program("vercel ", Flag(&["-t"])),
    program("mc alias set", Argument(4)),
    program("doctl ", Flag(&["-t"])),
    program("ssm put-parameter", FlagWith(&["--value"], "SecureString")),
    program("gh secret set", Flag(&["-b", "--body"])),
    program("keyvault secret set", Flag(&["--value"])),

    program("sshpass", P),
    program("ssh-keygen", Flag(&["-N", "-P"])),
    program("ipmitool", CAPITAL_P),
    program("xfreerdp", Joined("/p:")),
    program("openssl enc", Flag(&["-k", "-K"])),
    program("openssl passwd", Argument(1)),
    program("htpasswd", LastWith(b'b')),
    program("wpa_passphrase", Argument(2)),
    program("-generic-password", Flag(&["-w"])),
    program("-internet-password", Flag(&["-w"])),
    program("-keychain ", P),
    program("security import", CAPITAL_P),
    program("ConvertTo-SecureString", Argument(1)),
    program("signtool", Flag(&["/p"])),
    program("net user", Argument(2)),
    Program { name: "zip ", takes: CAPITAL_P, switches: "ejqr9" },
    Program { name: "unzip ", takes: CAPITAL_P, switches: "joq" },
    program("7z ", Joined("-p")),
    program("unrar ", Joined("-p")),
];

pub(crate) const NAMES: [&str; PROGRAMS.len()] = {
    let mut names = [""; PROGRAMS.len()];
    let mut index = 0;
    while index < names.len() {
        names[index] = PROGRAMS[index].name;
        index += 1;
    }
    names
};
