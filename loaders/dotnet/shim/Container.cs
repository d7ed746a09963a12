// Assemblies and native libraries from berth's chain of loaders.
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.IO;
using System.Reflection;
using System.Runtime.InteropServices;
using System.Runtime.Loader;

namespace Berth;

sealed class Container(Bridge bridge)
{
    // berth's account of each search that failed, by the name that was asked for.
    Dictionary<string, string>? misses;

    // A name with a '/' is a path to berth, so satellites are left to the runtime, which looks
    // beside their parent.
    public Assembly? FindAssembly(AssemblyLoadContext context, AssemblyName name)
    {
        if (name.Name == null || name.Name.Contains('/') || !string.IsNullOrEmpty(name.CultureName))
            return null;
        return LoadAssembly(context, name, name.Name + ".dll");
    }

    public Assembly? LoadAssembly(AssemblyLoadContext context, AssemblyName name, string file)
    {
        FoundFile? found = bridge.FindFile(file);
        if (found == null)
        {
            NoteMiss(name.Name!, bridge.Error);
            return null;
        }
        return found.Path != null
            ? LoadFile(context, found.Path)
            : context.LoadFromStream(new MemoryStream(found.Bytes!));
    }

    public Assembly LoadFile(AssemblyLoadContext context, string path) =>
        context.LoadFromAssemblyPath(Spellings.For(path, bridge.Stamp(path), context));

    public nint FindLibraryFor(Assembly importer, string name) => FindLibrary(name);

    // Not every loader adds a prefix and a suffix, as the runtime and the path loader do.
    public nint FindLibrary(string name)
    {
        bool owned = bridge.IsFinal || IsAskedByProgram();
        Answer answer = bridge.LoadLibrary(name, owned, out nint handle);
        if (answer == Answer.Found)
            return handle;
        string account = bridge.Error;
        string file = name.EndsWith(".so", StringComparison.Ordinal) || name.Contains(".so.")
            ? name : name + ".so";
        foreach (string variant in new[] { file, "lib" + file })
        {
            if (answer == Answer.Failed || variant == name || name.Contains('/'))
                continue;
            if ((answer = bridge.LoadLibrary(variant, owned, out handle)) == Answer.Found)
                return handle;
            account = answer == Answer.Failed ? bridge.Error : account;
        }
        NoteMiss(name, account);
        return 0;
    }

    // The runtime never frees what it loads for a P/Invoke, but NativeLibrary.Load's caller may.
    static bool IsAskedByProgram() => Array.Exists(new StackTrace().GetFrames(),
        frame => frame.GetMethod()?.DeclaringType == typeof(NativeLibrary));

    void NoteMiss(string name, string account)
    {
        lock (this)
        {
            if (misses == null)
                AppDomain.CurrentDomain.UnhandledException += Explain;
            (misses ??= new())[name] = account;
        }
    }

    public string? AccountOf(string name)
    {
        lock (this)
            return misses?.GetValueOrDefault(name);
    }

    public void Close()
    {
        lock (this)
        {
            if (misses != null)
                AppDomain.CurrentDomain.UnhandledException -= Explain;
            misses = new();
        }
    }

    // A program may expect a search to fail, so berth speaks only when the program dies of it.
    void Explain(object sender, UnhandledExceptionEventArgs args)
    {
        lock (this)
            foreach ((string name, string account) in misses!)
                if (IsAbout(args.ExceptionObject as Exception, name))
                    bridge.PrintError("berth: " + account);
    }

    static bool IsAbout(Exception? exception, string name) => exception switch
    {
        FileNotFoundException { FileName: string file } => file.Split(',')[0] == name,
        DllNotFoundException => exception.Message.Contains($"'{name}'"),
        _ => exception != null && IsAbout(exception.InnerException, name),
    };
}
