//! `sidelock completions`, and the man pages for packagers.

use std::{fs, path::PathBuf};

use clap::{Args, CommandFactory};
use clap_complete::Shell;

use super::{Cli, Exit, Failure, print};

/// Print the script that completes sidelock's commands in a shell
#[derive(Args)]
pub struct Completions {
    /// The shell to write it for
    shell: Shell,
}

impl Completions {
    pub fn run(self) -> Result<(), Failure> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "sidelock", &mut script);
        print(script)
    }
}

/// Write the man pages into a folder
#[derive(Args)]
pub struct Manual {
    folder: PathBuf,
}

impl Manual {
    pub fn run(self) -> Result<(), Failure> {
        let folder = &self.folder;
        fs::create_dir_all(folder)
            .and_then(|()| clap_mangen::generate_to(Cli::command(), folder))
            .map_err(|error| {
                Exit::CannotCreate.because(format!("cannot write to {}: {error}", folder.display()))
            })
    }
}
