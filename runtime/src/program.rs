//! A built kernel on the device.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::backend::{self, Properties};
use crate::memory::Memory;
use crate::queue::{Argument, Command};

/// Dropping it leaves the code on the device until its launches are done.
pub(crate) struct Program {
    built: Arc<Mutex<Box<dyn backend::Program>>>,
    properties: Properties,
    memory: Arc<Memory>,
}

impl Program {
    pub fn new(built: Box<dyn backend::Program>, memory: &Arc<Memory>) -> Self {
        let properties = built.properties().clone();
        Self { built: Arc::new(Mutex::new(built)), properties, memory: memory.clone() }
    }

    pub fn properties(&self) -> &Properties {
        &self.properties
    }

    pub fn launch(&self, arguments: Vec<Argument>, grid: [u32; 3], block: [u32; 3]) -> Command {
        Command::Launch { program: self.built.clone(), arguments, grid, block }
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        self.memory.retire(self.built.clone());
    }
}
