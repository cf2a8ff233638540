"""Kotlin."""

import re
from collections.abc import Sequence

from detectors.engine import ir
from detectors.engine.scope import Module
from detectors.languages.base import grammar
from detectors.languages.jvm import JvmLanguage
from detectors.languages.kotlin.declarations import KotlinLowering
from detectors.languages.kotlin.repair import without_function_bodies, without_known_traps


class Kotlin(JvmLanguage):
    declaration = re.compile(
        rb"(?m)^(?:@\w+ )?(?:[a-z]+ )*(?:class|interface|object|typealias|fun|val|var) (?:<[^>\n]*> )?(?:\w+\.)?(\w+)"
    )

    def lower(self, module: Module) -> Sequence[ir.Node]:
        file, kotlin = module.file, grammar("tree_sitter_kotlin")
        root = self.parse(file, kotlin)
        source = file.source
        for repair in (without_known_traps, without_function_bodies):
            if root.has_error:
                source = repair(source)
                self.damaged.pop(file, None)
                root = self.parse(file, kotlin, source)
        return KotlinLowering().file(root)
