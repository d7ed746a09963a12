// What .NET keeps once for the whole process, and a program takes for its own. While runs overlap,
// the latest to start has it.
using System;
using System.Collections.Generic;
using System.Reflection;

namespace Berth;

sealed class ProcessState
{
    const BindingFlags Static = BindingFlags.Static | BindingFlags.Public | BindingFlags.NonPublic;

    // The first is private, and the second is public only from .NET 9 on.
    static readonly FieldInfo? commandLine =
        typeof(Environment).GetField("s_commandLineArgs", Static);
    static readonly MethodInfo? setEntryAssembly =
        typeof(Assembly).GetMethod("SetEntryAssembly", Static);

    static readonly List<ProcessState> running = new();

    readonly Assembly entry;
    readonly string[] words;
    readonly string[] properties; // key, value, key, ...

    public ProcessState(Bridge bridge, Assembly entry)
    {
        this.entry = entry;
        words = [bridge.Path, .. bridge.Arguments];
        string folder = bridge.Path[..(bridge.Path.LastIndexOf('/') + 1)];
        properties = [.. bridge.Properties, "APP_CONTEXT_BASE_DIRECTORY", folder];
        lock (running)
        {
            running.Add(this);
            Apply();
        }
    }

    void Apply()
    {
        for (int i = 0; i < properties.Length; i += 2)
            AppDomain.CurrentDomain.SetData(properties[i], properties[i + 1]);
        commandLine?.SetValue(null, words);
        setEntryAssembly?.Invoke(null, [entry]);
    }

    public void Restore()
    {
        lock (running)
        {
            running.Remove(this);
            for (int i = 0; i < properties.Length; i += 2)
                AppDomain.CurrentDomain.SetData(properties[i], null);
            if (running.Count != 0)
            {
                running[^1].Apply();
                return;
            }
            setEntryAssembly?.Invoke(null, [null]);
            ForgetConsoleStreams();
        }
    }

    // A program may have redirected or closed them. The console opens new ones when next asked.
    static void ForgetConsoleStreams()
    {
        string[] fields = ["s_in", "s_out", "s_error", "s_isOutTextWriterRedirected"];
        foreach (string name in fields)
            Subscriptions.Console?.GetField(name, Static)?.SetValue(null, null);
    }
}
