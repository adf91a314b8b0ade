//! `conda-create PREFIX PACKAGE...` installs packages from conda-forge into a new folder.

use std::env;
use std::error::Error;

use rattler::install::Installer;
use rattler_conda_types::{Channel, ChannelConfig, MatchSpec, ParseStrictness, Subdir};
use rattler_repodata_gateway::Gateway;
use rattler_solve::{SolverImpl, SolverTask, resolvo};
use rattler_virtual_packages::{VirtualPackage, VirtualPackageOverrides};

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = env::args().skip(1);
    let prefix = std::path::absolute(arguments.next().ok_or("usage: conda-create PREFIX PACKAGE...")?)?;
    let specs = arguments.map(|spec| MatchSpec::from_str(&spec, ParseStrictness::Lenient));
    let specs = specs.collect::<Result<Vec<_>, _>>()?;

    let channel = Channel::from_str("conda-forge", &ChannelConfig::default_with_root_dir(env::current_dir()?))?;
    let platform = Subdir::current().ok_or("conda-forge has no packages for this machine")?;
    let gateway = Gateway::builder().with_cache_dir(rattler::default_cache_dir()?.join("repodata")).finish();
    let available = gateway.query([channel], [platform, Subdir::NoArch], specs.clone()).recursive(true).await?;

    let machine = VirtualPackage::detect(&VirtualPackageOverrides::from_env(), None)?;
    let virtual_packages = machine.into_iter().map(Into::into).collect();
    let solution = resolvo::Solver.solve(SolverTask { specs, virtual_packages, ..available.iter().collect() })?;
    Installer::new().install(prefix, solution.records).await?;
    Ok(())
}
