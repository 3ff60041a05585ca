//! How long things are, in bytes unless the name says otherwise.

use crate::random::Quantiles;

pub const SESSION_ROWS: Quantiles = [1, 9, 85, 500, 2000];
pub const SUBAGENT_CALLS: Quantiles = [1, 10, 32, 70, 150];
pub const TURN_CALLS: Quantiles = [0, 4, 13, 40, 90];

pub const PROMPT: Quantiles = [5, 60, 470, 6500, 30_000];
pub const REMARK: Quantiles = [10, 60, 200, 900, 3000];
pub const ANSWER: Quantiles = [20, 450, 2400, 6500, 14_000];
pub const THINKING: Quantiles = [20, 160, 1100, 3250, 12_000];
pub const COMMAND_OUTPUT: Quantiles = [1, 340, 4000, 18_000, 30_000];
pub const FILE_READ: Quantiles = [100, 3000, 14_000, 38_000, 60_000];
pub const FILE_WRITTEN: Quantiles = [100, 3400, 13_000, 30_000, 50_000];
pub const EDIT: Quantiles = [20, 260, 1400, 5000, 12_000];

pub const SIGNATURE: Quantiles = [300, 1100, 4200, 16_000, 50_000];
pub const PICTURE: Quantiles = [10_000, 70_000, 250_000, 700_000, 1_400_000];
/// Text that the harness keeps and no row holds.
pub const UNSEARCHED: Quantiles = [100, 1000, 6000, 18_000, 40_000];
