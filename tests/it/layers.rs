//! The direction of imports in `src/`, as `docs/architecture.md` draws it.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use syn::{UseTree, visit::Visit};

/// Each top-level module, with the others that it may import.
const LAYERS: &[(&str, &str)] = &[
    ("engine", ""),
    ("fairness", ""),
    ("metrics", ""),
    ("proto", ""),
    ("telemetry", ""),
    ("user_file", ""),
    ("bot", "engine"),
    ("log", "engine"),
    ("store", "engine log"),
    ("admin", "engine log store"),
    ("auth", "engine fairness log user_file"),
    ("service", "auth bot engine log metrics store telemetry"),
    ("grpc", "auth bot engine fairness log metrics proto service telemetry"),
    ("web", "auth engine fairness grpc proto service"),
    ("server", "auth fairness grpc metrics proto service store telemetry user_file web"),
    ("client", "proto user_file"),
    ("contest", "bot client engine log proto"),
    (
        "cli",
        "admin auth client contest engine log proto server service store telemetry user_file web",
    ),
    ("simulation", "admin auth engine grpc log proto server service store"),
];

/// A module or an item, from the crate's root.
type ItemPath = Vec<String>;

/// Each module, with the paths into the crate that its file names.
struct Modules(BTreeMap<ItemPath, BTreeSet<ItemPath>>);

/// Collects the paths in one file.
struct PathCollector {
    module: ItemPath,
    children: BTreeSet<String>,
    paths: BTreeSet<ItemPath>,
}

impl Modules {
    fn read() -> Self {
        let mut modules = Self(BTreeMap::new());
        modules.add_folder(Path::new("src"), &[]);
        modules
    }

    fn add_folder(&mut self, folder: &Path, parent: &[String]) {
        for entry in fs::read_dir(folder).unwrap() {
            let path = entry.unwrap().path();
            let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
            let is_parent = ["mod", "lib", "main"].contains(&name.as_str());
            let module = if is_parent { parent.to_vec() } else { [parent, &[name]].concat() };
            if path.is_dir() {
                self.add_folder(&path, &module);
            } else if path.extension().is_some_and(|extension| extension == "rs") {
                self.add_source(module, &fs::read_to_string(path).unwrap());
            }
        }
    }

    fn add_source(&mut self, module: ItemPath, source: &str) {
        let mut collector =
            PathCollector { module, children: BTreeSet::new(), paths: BTreeSet::new() };
        collector.visit_file(&syn::parse_file(source).unwrap());
        self.0.entry(collector.module).or_default().extend(collector.paths);
    }

    /// The module that defines an item. A parent's re-export must not hide a cycle.
    fn home_of(&self, path: &[String]) -> ItemPath {
        let depth = (0..=path.len()).rfind(|&depth| self.0.contains_key(&path[..depth])).unwrap();
        let (module, item) = path.split_at(depth);
        let is_re_export = |other: &&ItemPath| {
            other.starts_with(module) && other.len() > depth + 1 && other.last() == item.first()
        };
        match self.0[module].iter().find(is_re_export) {
            Some(original) if self.0.contains_key(&original[..=depth]) => self.home_of(original),
            _ => module.to_vec(),
        }
    }

    /// Each import as a pair of siblings: the modules at which the two paths part.
    fn imports_between_siblings(&self) -> BTreeSet<(String, String)> {
        let mut imports = BTreeSet::new();
        for (from, paths) in &self.0 {
            for to in paths.iter().map(|path| self.home_of(path)) {
                if let Some(depth) = from.iter().zip(&to).position(|(from, to)| from != to) {
                    imports.insert((from[..=depth].join("::"), to[..=depth].join("::")));
                }
            }
        }
        imports
    }

    /// The imports that are part of a cycle, or lie between two.
    fn cycles(&self) -> BTreeSet<(String, String)> {
        let mut imports = self.imports_between_siblings();
        loop {
            let (importers, imported): (BTreeSet<_>, BTreeSet<_>) = imports.iter().cloned().unzip();
            let before = imports.len();
            imports.retain(|(from, to)| imported.contains(from) && importers.contains(to));
            if imports.len() == before {
                return imports;
            }
        }
    }
}

impl PathCollector {
    fn add(&mut self, segments: &[String]) {
        let mut path = self.module.clone();
        let first = segments[0].as_str();
        if !["crate", "super", "self"].contains(&first) && !self.children.contains(first) {
            return;
        }
        for segment in segments {
            match segment.as_str() {
                "crate" => path.clear(),
                "super" => drop(path.pop()),
                "self" => {}
                _ => path.push(segment.clone()),
            }
        }
        self.paths.insert(path);
    }

    fn add_tree(&mut self, prefix: &[String], tree: &UseTree) {
        let with = |name: &syn::Ident| [prefix, &[name.to_string()]].concat();
        match tree {
            UseTree::Path(path) => self.add_tree(&with(&path.ident), &path.tree),
            UseTree::Name(name) => self.add(&with(&name.ident)),
            UseTree::Rename(rename) => self.add(&with(&rename.ident)),
            UseTree::Glob(_) => self.add(prefix),
            UseTree::Group(group) => group.items.iter().for_each(|it| self.add_tree(prefix, it)),
        }
    }
}

impl Visit<'_> for PathCollector {
    /// Skips what is inside an inline module, which holds tests or generated code.
    fn visit_item_mod(&mut self, module: &syn::ItemMod) {
        self.children.insert(module.ident.to_string());
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_tree(&[], &item.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.add(&Vec::from_iter(path.segments.iter().map(|segment| segment.ident.to_string())));
        syn::visit::visit_path(self, path);
    }
}

#[test]
fn each_layer_imports_only_those_that_it_may() {
    let is_allowed = |(from, to): &(String, String)| {
        let (_, allowed) = LAYERS.iter().find(|(layer, _)| layer == from).expect("a listed layer");
        allowed.split(' ').any(|layer| layer == to)
    };
    let mut imports = Modules::read().imports_between_siblings();
    imports.retain(|import| !import.0.contains("::") && !is_allowed(import));
    assert!(imports.is_empty(), "imports against the layers: {imports:?}");
}

#[test]
fn no_modules_import_each_other() {
    let cycles = Modules::read().cycles();
    assert!(cycles.is_empty(), "imports that form cycles: {cycles:?}");
}

#[test]
fn a_cycle_is_found_also_through_a_re_export_and_a_path_in_code() {
    let mut modules = Modules(BTreeMap::new());
    let mut add = |module: &str, source| {
        modules.add_source(module.split_whitespace().map(String::from).collect(), source);
    };
    add("", "mod parent;");
    add("parent", "mod a; mod b; mod c; pub use a::A;");
    add("parent a", "fn f() { super::b::g() }");
    add("parent b", "use crate::parent::{A, c::C};");
    add("parent c", "");
    let both_ways = [("parent::a", "parent::b"), ("parent::b", "parent::a")];
    assert_eq!(modules.cycles(), both_ways.map(|(from, to)| (from.into(), to.into())).into());
}
