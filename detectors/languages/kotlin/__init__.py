"""Kotlin."""

import re
from collections.abc import Sequence

from tree_sitter import Node

from detectors.engine import ir
from detectors.engine.scope import Module
from detectors.languages.base import parse_with
from detectors.languages.jvm import JvmLanguage
from detectors.languages.kotlin.declarations import KotlinLowering
from detectors.languages.kotlin.repair import without_function_bodies, without_known_traps
from detectors.project import SourceFile


class Kotlin(JvmLanguage):
    grammar_name = ("tree_sitter_kotlin",)
    declaration = re.compile(
        rb"(?m)^(?:@\w+ )?(?:[a-z]+ )*(?:class|interface|object|typealias|fun|val|var) (?:<[^>\n]*> )?(?:\w+\.)?(\w+)"
    )

    def syntax_tree(self, file: SourceFile) -> Node:
        source = file.source
        root = parse_with(self.grammar_name, source)
        for repair in (without_known_traps, without_function_bodies):
            if root.has_error:
                source = repair(source)
                root = parse_with(self.grammar_name, source)
        return root

    def lower(self, module: Module) -> Sequence[ir.Node]:
        return KotlinLowering().file(self.parse(module.file))
