//! Whether this machine runs on its battery. Where that can't be told, it is taken not to.

use std::fs;
use std::path::Path;
use std::process::Command;

/// This call blocks, since it runs a program or reads files.
pub fn is_on_battery() -> bool {
    if cfg!(target_os = "macos") {
        let report = Command::new("/usr/bin/pmset").args(["-g", "ps"]).output();
        report.is_ok_and(|report| pmset_names_battery(&String::from_utf8_lossy(&report.stdout)))
    } else {
        sysfs_shows_battery(Path::new("/sys/class/power_supply"))
    }
}

fn pmset_names_battery(report: &str) -> bool {
    report.lines().next().is_some_and(|source| source.contains("'Battery Power'"))
}

fn sysfs_shows_battery(supplies: &Path) -> bool {
    let (mut discharges, mut is_plugged_in) = (false, false);
    for supply in fs::read_dir(supplies).into_iter().flatten().flatten() {
        let read = |name| fs::read_to_string(supply.path().join(name)).unwrap_or_default().trim().to_owned();
        match read("type").as_str() {
            // A mouse has a battery too.
            _ if read("scope") == "Device" => {}
            "Battery" => discharges |= read("status") == "Discharging",
            _ => is_plugged_in |= !["", "0"].contains(&read("online").as_str()),
        }
    }
    discharges && !is_plugged_in
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn linux_is_on_battery_when_its_own_discharges_and_nothing_feeds_it() {
        let supplies = tempfile::tempdir().unwrap();
        let after = |supply: &str, files: &[(&str, &str)]| {
            fs::create_dir_all(supplies.path().join(supply)).unwrap();
            for (name, value) in files {
                fs::write(supplies.path().join(supply).join(name), format!("{value}\n")).unwrap();
            }
            sysfs_shows_battery(supplies.path())
        };
        assert!(!sysfs_shows_battery(&supplies.path().join("absent")));
        assert!(!after("hidpp_battery_0", &[("type", "Battery"), ("scope", "Device"), ("status", "Discharging")]));
        assert!(!after("BAT0", &[("type", "Battery"), ("status", "Not charging")]));
        assert!(after("BAT0", &[("status", "Discharging")]));
        assert!(after("AC", &[("type", "Mains"), ("online", "0")]));
        assert!(!after("AC", &[("online", "1")]));
    }

    #[test]
    fn a_mac_is_on_battery_when_it_draws_from_it() {
        let battery = " -InternalBattery-0 (id=4653155)\t80%; present: true\n";
        assert!(pmset_names_battery(&format!("Now drawing from 'Battery Power'\n{battery}")));
        assert!(!pmset_names_battery(&format!("Now drawing from 'AC Power'\n{battery}")));
    }
}
