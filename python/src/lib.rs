//! `unplant._native`: bytes in, bytes and report lines out. The package around it deals with Python's types.
#![forbid(unsafe_code)]

mod fork;
mod threads;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

#[pymodule]
mod _native {
    use std::ffi::OsString;
    use std::io::{self, Write};
    use std::num::NonZeroUsize;
    use std::panic::catch_unwind;

    use pyo3::pybacked::PyBackedBytes;
    use unplant::cli::embedded::{Embedded, Task};

    use super::*;
    #[pymodule_export]
    use crate::fork::{after_fork_in_child, after_fork_in_parent, before_fork};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// With which a Rust program ends after a panic.
    const PANIC_EXIT_CODE: u8 = 101;

    /// The output, the reports, the failures, and whether the first of those is of a record that could be read.
    type Scanned = (Vec<u8>, Vec<String>, Vec<String>, bool);

    #[pyclass(frozen, module = "unplant._native")]
    struct Engine(Embedded);

    #[pymethods]
    impl Engine {
        #[staticmethod]
        fn configure(
            py: Python<'_>,
            options: Vec<OsString>,
            unset: Vec<String>,
            system_prompt: Option<String>,
        ) -> PyResult<Self> {
            threads::run(py, || Embedded::new(options, &unset, system_prompt))?.map(Self).map_err(invalid)
        }

        #[staticmethod]
        fn load(py: Python<'_>, settings: &str, model: Option<&[u8]>) -> PyResult<Self> {
            threads::run(py, || Embedded::load(settings, model.map(Vec::from)))?.map(Self).map_err(invalid)
        }

        fn save(&self) -> PyResult<(String, Option<&[u8]>)> {
            self.0.save().map_err(invalid)
        }

        fn notes(&self) -> Vec<String> {
            self.0.notes()
        }

        fn detector(&self) -> &str {
            self.0.detector()
        }

        fn scan(
            &self,
            py: Python<'_>,
            inputs: Vec<PyBackedBytes>,
            task: &str,
            jobs: Option<NonZeroUsize>,
        ) -> PyResult<Vec<Scanned>> {
            let task = match task {
                "check" => Task::Check,
                "sanitize" => Task::Sanitize,
                "envelopes" => Task::Envelopes,
                _ => return Err(PyValueError::new_err(format!("there is no task {task:?}"))),
            };
            let all = threads::map(py, &inputs, jobs, |input| self.0.scan(input, task))?;
            Ok(all.into_iter().map(|one| (one.output, one.reports, one.failures, one.is_withheld)).collect())
        }
    }

    /// Runs the command line, which may end the process, and returns its exit code.
    #[pyfunction]
    fn main(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
        py.detach(|| {
            let code = catch_unwind(|| unplant::cli::main(arguments)).unwrap_or(PANIC_EXIT_CODE);
            // Python's exit knows nothing of Rust's buffer.
            let _ = io::stdout().flush();
            code
        })
    }
}

fn invalid(error: anyhow::Error) -> PyErr {
    PyValueError::new_err(format!("{error:#}"))
}
