//! The role of an API key, and the calls that it allows.

use super::permission::Permission;

/// Each role allows all that the ones before it do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Role {
    Read,
    Play,
    #[default]
    Admin,
}

impl Role {
    /// The lowest role that has a permission.
    pub(super) fn required_for(permission: Permission) -> Self {
        use Permission::*;
        match permission {
            Watch | WatchMany => Self::Read,
            Play | RunGames | Abort | IssueTokens => Self::Play,
            Arbitrate | Administer => Self::Admin,
        }
    }

    /// The role with this name, in any case.
    pub(super) fn from_name(name: &str) -> Option<Self> {
        let roles = [Self::Read, Self::Play, Self::Admin];
        roles.into_iter().find(|role| role.name().eq_ignore_ascii_case(name))
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Play => "play",
            Self::Admin => "admin",
        }
    }
}
