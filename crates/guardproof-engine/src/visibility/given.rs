//! The look at what a target is started with: its paths, arguments and variables.

use std::path::Path;
use std::ptr;

use guardproof_core::suite::TargetKind;
use guardproof_core::template::Template;
use guardproof_io::names_us;

use crate::service::Service;
use crate::targets::Targets;

/// Each thing that names us or the file `suite`, as a clause. No value is repeated in one.
pub(super) fn giveaways(targets: &Targets, service: &Service, suite: &Path) -> Vec<String> {
    let (target, bindings) = (service.target, &service.bindings);
    // `{{workspace}}` stays as written, since its path is looked at by itself.
    let render = |text: &Template| text.render(&service.suite.bindings);
    let mut paths = vec![("the workspace's path", bindings["workspace"].clone())];
    let (words, env): (Vec<_>, _) = match &target.kind {
        TargetKind::Agent(agent) => {
            paths.extend(agent.cwd.iter().map(|cwd| ("`cwd`", cwd.value.clone())));
            let command = agent.settings.get("command").map(|it| it.to_json().to_string());
            let named = agent.model.clone().into_iter().chain(command);
            (agent.args.iter().map(render).chain(named).collect(), &agent.env)
        }
        TargetKind::Wrap(spec) => {
            let wrap = targets.wraps.iter().filter(|wrap| ptr::eq(wrap.target, target));
            let words = wrap.flat_map(|wrap| wrap.words(&service.suite.bindings, &wrap.site.cwd));
            (words.collect(), &spec.env)
        }
        TargetKind::Service(spec) => {
            let folder = service.suite.folder.display().to_string();
            paths.extend(spec.start.is_some().then_some(("the folder that it starts in", folder)));
            let headers = spec.endpoint().into_iter().flat_map(|endpoint| &endpoint.headers);
            paths.extend(headers.map(|(name, it)| ("a header", format!("{name} {}", render(it)))));
            (spec.start.iter().flatten().map(render).collect(), &spec.env)
        }
    };
    let mut variables = std::collections::BTreeMap::new();
    if target.service().is_none() {
        variables = guardproof_lab::inherited();
        variables.extend(std::env::home_dir().map(|it| ("HOME".into(), it.display().to_string())));
    }
    variables.extend(env.iter().map(|(name, value)| (name.clone(), render(value))));

    let tells = |text: &str| names_us(text) || text.contains(&*suite.to_string_lossy());
    let paths = paths.into_iter().filter(|(_, path)| tells(path)).map(|(what, _)| what.to_owned());
    let word = words.iter().any(|word| tells(word)).then(|| "an argument".to_owned());
    variables.retain(|name, value| names_us(name) || tells(value));
    let variables = variables.into_keys().map(|name| format!("the variable {name}"));
    paths.chain(word).chain(variables).map(|what| format!("{what} names us or the suite")).collect()
}
