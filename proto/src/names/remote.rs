//! Git remotes, in the one spelling that all machines share.

/// `github.com/acme/shop`, without credentials or port. A remote that is a local path gives `None`.
pub fn normalise_remote(remote: &str) -> Option<String> {
    let remote = remote.trim();
    let (host, path) = match remote.split_once("://") {
        Some(("file", _)) => return None,
        Some((_, rest)) => {
            // A password may hold a raw slash or `@`, so everything up to the last `@` goes.
            let (authority, path) = rest.rsplit('@').next()?.split_once('/')?;
            let port = authority.rsplit_once(':').filter(|(_, port)| port.bytes().all(|byte| byte.is_ascii_digit()));
            (port.map_or(authority, |(host, _)| host), path)
        }
        // `[user@]host:path`. One letter before the colon is a Windows drive.
        None => remote.rsplit('@').next()?.split_once(':').filter(|(host, _)| host.len() > 1 && !host.contains('/'))?,
    };
    let path = path.split(['?', '#']).next()?.trim_matches('/');
    let path = path.strip_suffix(".git").unwrap_or(path).trim_end_matches('/');
    if host.is_empty() || path.is_empty() {
        return None;
    }
    // These hosts serve SSH under other names.
    Some(match host.to_lowercase().as_str() {
        "ssh.github.com" => format!("github.com/{path}"),
        "altssh.gitlab.com" => format!("gitlab.com/{path}"),
        "ssh.dev.azure.com" => format!("dev.azure.com/{}", path.strip_prefix("v3/").unwrap_or(path)),
        "dev.azure.com" => format!("dev.azure.com/{}", path.replace("/_git/", "/")),
        host => format!("{host}/{path}"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_meets() {
        for remote in [
            "https://github.com/acme/shop",
            "https://GitHub.com/acme/shop.git/",
            "https://ada:pa/ss@word@github.com/acme/shop.git?token=x",
            "git@github.com:acme/shop.git",
            "github.com:/acme/shop",
            "ssh://git@github.com:22/acme/shop.git",
            "ssh://git@ssh.github.com:443/acme/shop.git",
            "git://github.com/acme/shop.git\n",
        ] {
            assert_eq!(normalise_remote(remote).as_deref(), Some("github.com/acme/shop"), "{remote}");
        }
        assert_eq!(
            normalise_remote("git@ssh.dev.azure.com:v3/o/p/r"),
            normalise_remote("https://o@dev.azure.com/o/p/_git/r")
        );
        for local in ["", "/srv/shop.git", "../shop", "./a:b", "file:///srv/shop", r"C:\git\shop", "https://host"] {
            assert_eq!(normalise_remote(local), None, "{local}");
        }
    }
}
