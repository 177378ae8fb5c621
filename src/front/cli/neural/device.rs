//! `--device`.

use crate::neural::candle::Device;
use crate::{Error, Result};

#[derive(clap::Args)]
pub(super) struct DeviceArgs {
    /// Where the networks run; cuda and metal need a build with that cargo feature
    #[arg(long, value_parser = ["cpu", "cuda", "metal"], default_value = "cpu", help_heading = "Resources")]
    device: String,
}

impl DeviceArgs {
    pub fn open(&self) -> Result<Device> {
        let name = self.device.as_str();
        let device = match name {
            "cuda" => Device::new_cuda(0),
            "metal" => Device::new_metal(0),
            _ => Ok(Device::Cpu),
        };
        device.map_err(|cause| {
            let cause = cause.to_string();
            let cause = cause.lines().next().unwrap_or("");
            let cure = format!("it needs such a device, and a build with `--features {name}`");
            Error::usage(format!("cannot use {name}: {cause}")).help(cure)
        })
    }
}
