//! The remote that names a checkout's project.

use relic_memory::GitConfig;
pub use relic_proto::names::normalise_remote as normalise;

/// The normalised `origin` of a git config file, or else its first remote that has a host.
pub fn preferred(config: &GitConfig) -> Option<String> {
    let mut remotes = config.remotes();
    remotes.sort_by_key(|(name, _)| name != "origin");
    remotes.iter().find_map(|(_, url)| normalise(url))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn origin_is_preferred() {
        let of_git_config = |text: &str| preferred(&GitConfig::parse(text));
        let others =
            "[submodule \"lib\"]\n\turl = host:lib\n[remote \"fork\"]\n\tpushurl = host:push\n\turl = host:fork\n";
        assert_eq!(of_git_config(others).as_deref(), Some("host/fork"));
        let with_origin = format!("{others}[Remote \"origin\"]\r\n# url = host:old\r\n\tURL=\"host:main\" ; moved\r\n");
        assert_eq!(of_git_config(&with_origin).as_deref(), Some("host/main"));
    }
}
