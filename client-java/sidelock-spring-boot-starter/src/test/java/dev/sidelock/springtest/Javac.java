package dev.sidelock.springtest;

import java.io.IOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Function;
import javax.tools.Diagnostic;
import javax.tools.DiagnosticCollector;
import javax.tools.JavaCompiler;
import javax.tools.JavaFileObject;
import javax.tools.StandardJavaFileManager;
import javax.tools.ToolProvider;

/** Compiles source text as a user's build would, with the test's own class path. */
record Javac(List<String> errors, List<String> warnings) {
  private static final JavaCompiler COMPILER = ToolProvider.getSystemJavaCompiler();
  private static final StandardJavaFileManager FILES =
      COMPILER.getStandardFileManager(null, Locale.ROOT, StandardCharsets.UTF_8);

  /** Each message starts with the text of the line that it points at. */
  static Javac compile(Path folder, String body, String... options) throws IOException {
    String source =
        "import dev.sidelock.spring.*;\nimport java.util.*;\nimport java.lang.annotation.*;\n"
            + body;
    Path file = Files.writeString(folder.resolve("Service.java"), source);
    var messages = new DiagnosticCollector<JavaFileObject>();
    List<String> all = new ArrayList<>(List.of("-d", folder.toString()));
    all.addAll(List.of(options));
    COMPILER.getTask(null, FILES, messages, all, null, FILES.getJavaFileObjects(file)).call();
    List<String> lines = source.lines().toList();
    Function<Diagnostic.Kind, List<String>> of =
        kind ->
            messages.getDiagnostics().stream()
                .filter(message -> message.getKind() == kind && message.getLineNumber() > 0)
                .map(
                    message ->
                        lines.get((int) message.getLineNumber() - 1).strip()
                            + " -> "
                            + message.getMessage(Locale.ROOT))
                .toList();
    return new Javac(of.apply(Diagnostic.Kind.ERROR), of.apply(Diagnostic.Kind.WARNING));
  }

  /** What stops an application with this compiled class as a bean, or null. */
  static Throwable startUp(Path folder, String bean) throws Exception {
    AtomicReference<Throwable> failure = new AtomicReference<>();
    try (URLClassLoader loader = new URLClassLoader(new URL[] {folder.toUri().toURL()})) {
      App.small()
          .withClassLoader(loader)
          .withBean(loader.loadClass(bean))
          .run(app -> failure.set(app.getStartupFailure()));
    }
    return failure.get();
  }
}
